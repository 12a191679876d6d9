#version 450
// Adds up one value from every kind of input that the runner can bind.
layout(local_size_x = 4) in;
layout(constant_id = 7) const uint CONSTANT = 0;
layout(push_constant) uniform Push { uint first, second; };
layout(binding = 0) buffer Output { uint sums[]; };
layout(binding = 2) uniform Table { uvec4 row; };
layout(binding = 5) uniform usampler2D texels;

void main() {
    uint thread = gl_LocalInvocationID.x;
    uint texel = textureLod(texels, vec2(0.75, 1.75), 0.0)[thread]; // wraps to texel (1, 1)
    atomicAdd(sums[thread], CONSTANT + first * second + row[thread] + texel);
}
