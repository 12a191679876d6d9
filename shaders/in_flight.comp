#version 450
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_control_flow_attributes : require
// One pass over vectors whose words add up to `vector_sum`, with LOADS loads under way in a thread.
// No more can be, since each address waits for the load before it in its chain: NVIDIA's compiler
// would else unroll the loop. And each vector is used only in the next iteration, so that a compiler
// cannot save registers by waiting for some before it asks for the rest.
layout(local_size_x_id = 0) in;
#include "bounds.glsl"
#include "group_proof.glsl"
layout(constant_id = 1) const uint LOADS = 1u;
layout(set = 0, binding = 1) readonly buffer Data { uvec4 data[]; };
layout(push_constant) uniform Push { uint iterations, done, vector_sum, zero; };

uint total(uvec4 vector) { return vector.x + vector.y + vector.z + vector.w; }

void main() {
    uint size = gl_WorkGroupSize.x, sum = 0u;
    uvec4 held[MAX_LOADS];
    [[unroll]] for (uint k = 0u; k < LOADS; k++) held[k] = uvec4(0u);
    [[dont_unroll]] for (uint i = 0u; i < iterations; i++) {
        uint tile = (done + i) * gl_NumWorkGroups.x + gl_WorkGroupID.x;
        uint at = tile * size * LOADS + gl_LocalInvocationID.x;
        [[unroll]] for (uint k = 0u; k < LOADS; k++) {
            uint arrived = total(held[k]);
            sum += arrived;
            held[k] = data[at + k * size + (arrived & zero)];
        }
    }
    [[unroll]] for (uint k = 0u; k < LOADS; k++) sum += total(held[k]);
    prove_for_group(sum == iterations * LOADS * vector_sum, sum);
}
