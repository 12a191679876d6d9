#version 450
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_control_flow_attributes : require
// variant read: -DACCESS=readonly -DREAD
// variant write: -DACCESS=writeonly
// One pass of single words, `stride` apart from one thread to the next and `offset` into the
// buffer. SHUFFLED visits the same words in a random order. A word follows from its place and
// `salt`, so it does not compress, and a reader knows what it must find.
layout(local_size_x_id = 0) in;
#include "group_proof.glsl"
layout(constant_id = 1) const uint ACCESSES = 8u;
layout(constant_id = 2) const bool SHUFFLED = false;
layout(set = 0, binding = 1) ACCESS buffer Data { uint data[]; };
layout(push_constant) uniform Push { uint iterations, done, stride, offset, word_mask, bits, salt; };

// A permutation of the numbers of so many bits: each step can be undone.
uint shuffled(uint number) {
    number = number * 0x9E3779B9u & (1u << bits) - 1u;
    return (number ^ number >> bits / 2u) * 0x85EBCA6Bu;
}

void main() {
    uint size = gl_WorkGroupSize.x, wrong = 0u, turns = 0u;
    [[dont_unroll]] for (; turns < iterations; turns++) {
        uint tile = (done + turns) * gl_NumWorkGroups.x + gl_WorkGroupID.x;
        [[unroll]] for (uint k = 0u; k < ACCESSES; k++) {
            uint number = (tile * ACCESSES + k) * size + gl_LocalInvocationID.x;
            uint at = (SHUFFLED ? shuffled(number) : number) * stride + offset & word_mask;
            uint word = at * 0xC2B2AE35u + salt;
#ifdef READ
            wrong |= data[at] ^ word ^ word >> 15;
#else
            data[at] = word ^ word >> 15;
#endif
        }
    }
    prove_for_group(wrong == 0u, turns);
}
