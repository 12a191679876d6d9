// Z-order, in which every run of 4^n texels that starts at a multiple of 4^n is a square.
uint even_bits(uint v) {
    v &= 0x55555555u;
    v = (v | v >> 1) & 0x33333333u;
    v = (v | v >> 2) & 0x0F0F0F0Fu;
    v = (v | v >> 4) & 0x00FF00FFu;
    return (v | v >> 8) & 0xFFFFu;
}

uint spread_bits(uint v) {
    v = (v | v << 8) & 0x00FF00FFu;
    v = (v | v << 4) & 0x0F0F0F0Fu;
    v = (v | v << 2) & 0x33333333u;
    return (v | v << 1) & 0x55555555u;
}

uvec2 texel_at(uint index) { return uvec2(even_bits(index), even_bits(index >> 1)); }

uint index_of(uvec2 texel) { return spread_bits(texel.x) | spread_bits(texel.y) << 1; }
