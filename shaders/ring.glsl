// The layout of a pointer-chase ring, as vkbench/kernels/ring.py describes it.
// Places count in words for a storage buffer, vectors for a uniform one, texels for an image.
#include "morton.glsl"
struct Ring { uint blocks, stride, pitch, lanes, lane_pitch, hop; };

uint place(Ring ring, uint block, uint lane) { return block * ring.pitch + lane * ring.lane_pitch; }

uint advance(Ring ring, uint block, uint by) {
    block += by;
    return block >= ring.blocks ? block - ring.blocks : block;
}

// An image's places run in Z-order within tiles of 256 x 256, and the tiles run in rows. So only
// a ring's last row has gaps in its addresses, which would load a cache's sets unevenly.
uint tile_row_bits(uint image_width) { return uint(max(findMSB(image_width) - 8, 0)); }

uvec2 texel_of_place(uint at, uint image_width) {
    uint tile = at >> 16, bits = tile_row_bits(image_width);
    return texel_at(at & 0xFFFFu) | uvec2(tile & (1u << bits) - 1u, tile >> bits) << 8;
}

uint place_of_texel(uvec2 texel, uint image_width) {
    uint tile = texel.y >> 8 << tile_row_bits(image_width) | texel.x >> 8;
    return tile << 16 | index_of(texel & 0xFFu);
}
