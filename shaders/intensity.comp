#version 450
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_control_flow_attributes : require
// Reads tiles of a working set and puts each word through FMAS fused multiply-adds.
// The words are random between 1 and 1.25, and the sums are so large that they round to whole
// numbers: each FMA adds exactly one, but only if its word was loaded.
#include "bounds.glsl"
#include "proof.glsl"
layout(local_size_x_id = 0) in;
layout(constant_id = 1) const uint LOADS = 4u;
layout(constant_id = 2) const uint FMAS = 1u;
layout(set = 0, binding = 1) readonly buffer Data { vec4 data[]; };
layout(push_constant) uniform Push { uint iterations, done, tiles, one_pass; float one, start; };

void main() {
    vec4 sums = vec4(start);
    uint random = (gl_WorkGroupID.x + 1u) * 0x9E3779B9u;
    random = (random ^ random >> 15) * 0x85EBCA6Bu;
    [[dont_unroll]] for (uint i = 0u; i < iterations; i++) {
        // Within a cache the tile is random, so that no workgroup rides in another's wake.
        uint tile, unused;
        random = random * 1664525u + 1013904223u;
        umulExtended(random, tiles, tile, unused);
        if (one_pass != 0u) tile = i * gl_NumWorkGroups.x + gl_WorkGroupID.x;
        uint corner = tile * gl_WorkGroupSize.x * LOADS + gl_LocalInvocationID.x;
        vec4 words[MAX_LOADS];
        [[unroll]] for (uint k = 0u; k < LOADS; k++) words[k] = data[corner + k * gl_WorkGroupSize.x];
        [[unroll]] for (uint k = 0u; k < LOADS; k++) {
            [[unroll]] for (uint f = 0u; f < FMAS; f++) sums = fma(sums, vec4(one), words[k]);
        }
    }
    uvec4 counts = uvec4(sums - start);
    prove(counts.x + counts.y + counts.z + counts.w);
}
