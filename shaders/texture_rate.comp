#version 450
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_control_flow_attributes : require
// Samples a small chequerboard of (1, 1, 0, 0) and (0, 0, 1, 1), and adds up the squares: 2 for a
// texel, but 1 for a blend of four, which shows that the sampler filtered.
#include "proof.glsl"
layout(local_size_x_id = 0) in;
layout(constant_id = 1) const uint SAMPLES = 8u;
layout(constant_id = 2) const bool QUADS = true;  // four neighbours sample a square, not a row
layout(set = 0, binding = 1) uniform sampler2D board;
layout(push_constant) uniform Push { uint iterations, done; float texel, offset; };

void main() {
    uint t = gl_LocalInvocationID.x;
    uvec2 place = QUADS ? uvec2(t & 1u | t >> 1 & 6u, t >> 1 & 1u | t >> 3 & ~1u) : uvec2(t, t >> 4);
    vec2 at = (vec2(place) + offset) * texel;
    uint total = 0u;
    [[dont_unroll]] for (uint i = 0u; i < iterations; i++) {
        float sum = 0.0;
        [[unroll]] for (uint s = 0u; s < SAMPLES; s++) {
            vec4 color = textureLod(board, vec2(at.x + float(s) * texel, at.y), 0.0);
            sum += dot(color, color);
        }
        total += uint(sum + 0.5);
        at.y = fract(at.y + texel);  // so that no sample can be kept from the last iteration
    }
    prove(total);
}
