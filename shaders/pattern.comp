#version 450
#extension GL_GOOGLE_include_directive : require
// Fills a stretch of a buffer with words that do not compress, or counts those that are in place.
// variant fill: -DFILL
// variant count: -DCOUNT
layout(local_size_x = 128) in;
#ifdef FILL
layout(set = 0, binding = 0) writeonly buffer Data { uvec4 data[]; };
#else
#include "proof.glsl"
layout(set = 0, binding = 1) readonly buffer Data { uvec4 data[]; };
#endif
layout(push_constant) uniform Push { uint first, end, random_bits, set_bits; };

uvec4 pattern(uint index) {
    uvec4 word = (4u * index + uvec4(1u, 2u, 3u, 4u)) * 0x9E3779B9u;
    word = (word ^ word >> 15) * 0x85EBCA6Bu;
    return (word ^ word >> 13) & random_bits | set_bits;
}

void main() {
    uint found = 0u;
    for (uint i = first + gl_GlobalInvocationID.x; i < end; i += 128u * gl_NumWorkGroups.x) {
#ifdef FILL
        data[i] = pattern(i);
#else
        found += uint(data[i] == pattern(i));
#endif
    }
#ifdef COUNT
    prove(found);
#endif
}
