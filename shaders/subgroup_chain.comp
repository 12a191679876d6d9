#version 450
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_control_flow_attributes : require
#extension GL_KHR_shader_subgroup_shuffle : require
#extension GL_KHR_shader_subgroup_arithmetic : require
// Chains of dependent subgroup operations.
// variant shuffle: -DSHUFFLE
// variant reduce: -DREDUCE
#include "proof.glsl"
layout(local_size_x_id = 0) in;
layout(constant_id = 1) const uint CHAINS = 4u;
layout(constant_id = 2) const uint STEPS = 9u;
layout(push_constant) uniform Push { uint iterations, done, zero, expected_steps; };

#ifdef SHUFFLE
// Lane numbers go round the subgroup, one place a step; an odd STEPS never makes whole turns.
void main() {
    uint lane = gl_SubgroupInvocationID, mask = gl_SubgroupSize - 1u;
    uint next = (lane + 1u + zero) & mask, expected = lane, arrivals = 0u;
    uint chain[CHAINS];
    [[unroll]] for (uint c = 0u; c < CHAINS; c++) chain[c] = lane + ((lane + c) & zero);
    [[dont_unroll]] for (uint i = 0u; i < iterations; i++) {
        [[unroll]] for (uint s = 0u; s < STEPS; s++) {
            [[unroll]] for (uint c = 0u; c < CHAINS; c++) chain[c] = subgroupShuffle(chain[c], next);
        }
        expected = (expected + expected_steps) & mask;
        [[unroll]] for (uint c = 0u; c < CHAINS; c++) arrivals += uint(chain[c] == expected);
    }
    prove(arrivals * expected_steps);
}
#else
// A sum is the same in every lane, and a compiler would turn the sum of that into a product. So
// each step first weighs it: the first lane gives it plus one, and the others nothing.
void main() {
    float weight = float(gl_SubgroupInvocationID == zero);
    float chain[CHAINS];
    [[unroll]] for (uint c = 0u; c < CHAINS; c++) {
        chain[c] = float((gl_SubgroupInvocationID + c) & zero);
    }
    [[dont_unroll]] for (uint i = 0u; i < iterations; i++) {
        [[unroll]] for (uint s = 0u; s < STEPS; s++) {
            [[unroll]] for (uint c = 0u; c < CHAINS; c++) {
                chain[c] = subgroupAdd(fma(chain[c], weight, weight));
            }
        }
    }
    uint steps = 0u;
    [[unroll]] for (uint c = 0u; c < CHAINS; c++) steps += uint(chain[c]);
    prove(steps);
}
#endif
