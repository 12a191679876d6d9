#version 450
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_control_flow_attributes : require
// variant 1: -DWORDS=1 -DVECTOR=uint
// variant 2: -DWORDS=2 -DVECTOR=uvec2
// variant 4: -DWORDS=4 -DVECTOR=uvec4
// Each thread reads PARTS neighbouring vectors at a time, eight times in an iteration, from
// 16 KiB that stay in the nearest cache. Every word holds 1.
#include "proof.glsl"
layout(local_size_x_id = 0) in;
layout(constant_id = 1) const uint PARTS = 1u;
layout(set = 0, binding = 1) readonly buffer Data { VECTOR data[]; };
layout(push_constant) uniform Push { uint iterations, done, mask; };

const uint KIB = 256u / WORDS;  // in vectors

uint total(uint v) { return v; }
uint total(uvec2 v) { return v.x + v.y; }
uint total(uvec4 v) { return v.x + v.y + v.z + v.w; }

void main() {
    VECTOR sum = VECTOR(0u);
    uint at = gl_LocalInvocationID.x * PARTS;
    [[dont_unroll]] for (uint i = 0u; i < iterations; i++) {
        at = (at + KIB) & mask;
        [[unroll]] for (uint r = 0u; r < 8u; r++) {
            [[unroll]] for (uint p = 0u; p < PARTS; p++) sum += data[at + r * KIB + p];
        }
    }
    prove(total(sum));
}
