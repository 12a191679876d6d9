#version 450
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_control_flow_attributes : require
// One pass over tiles of LOADS vectors for each thread. It writes random vectors whose words add
// up to `sum`, which no memory system can compress, or with COPY moves them `distance` on.
layout(local_size_x_id = 0) in;
#include "bounds.glsl"
#include "group_proof.glsl"
layout(constant_id = 1) const uint LOADS = 4u;
layout(constant_id = 2) const bool COPY = false;
layout(set = 0, binding = 1) buffer Data { uvec4 data[]; };
layout(push_constant) uniform Push { uint iterations, done, tiles, sum, distance; };

uvec4 random_vector(uint index) {
    uint x = (index + sum) * 0x9E3779B9u;
    uint y = (x ^ x >> 15) * 0x85EBCA6Bu;
    uint z = (y ^ y >> 13) * 0xC2B2AE35u;
    return uvec4(x ^ z >> 16, y, z, sum - (x ^ z >> 16) - y - z);
}

void main() {
    uint size = gl_WorkGroupSize.x, turns = 0u;
    [[dont_unroll]] for (; turns < iterations; turns++) {
        uint tile = (done + turns) * gl_NumWorkGroups.x + gl_WorkGroupID.x;
        if (tile >= tiles) continue;
        uint at = tile * size * LOADS + gl_LocalInvocationID.x;
        uvec4 held[MAX_LOADS];
        [[unroll]] for (uint k = 0u; k < LOADS; k++) {
            held[k] = COPY ? data[at + k * size] : random_vector(at + k * size);
        }
        [[unroll]] for (uint k = 0u; k < LOADS; k++) data[at + distance + k * size] = held[k];
    }
    prove_for_group(turns == iterations, turns);
}
