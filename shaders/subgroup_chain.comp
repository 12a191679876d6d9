#version 450
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_control_flow_attributes : require
#extension GL_KHR_shader_subgroup_shuffle : require
#extension GL_KHR_shader_subgroup_arithmetic : require
// Chains of dependent subgroup operations.
// variant shuffle: -DSHUFFLE
// variant reduce: -DREDUCE
#include "bounds.glsl"
#include "proof.glsl"
layout(local_size_x_id = 0) in;
layout(constant_id = 1) const uint CHAINS = 4u;
layout(constant_id = 2) const uint STEPS = 9u;
layout(push_constant) uniform Push { uint iterations, done, zero, expected_steps; };

#ifdef SHUFFLE
// Lane numbers go round their quad, by flipping their two low bits in turn; an odd STEPS never makes
// whole turns. Only a quad need be live, for a subgroup may be narrower than gl_SubgroupSize. And
// the flip is the same in all lanes: Adreno makes a loop of any other shuffle.
void main() {
    uint lane = gl_SubgroupInvocationID, quad = min(gl_SubgroupSize, 4u) - 1u;
    uint even = (1u + zero) & quad, odd = (2u + zero) & quad, expected = lane, arrivals = 0u;
    uint flipped = (expected_steps % 4u ^ expected_steps % 4u >> 1) & quad;  // a Gray code
    uint chain[MAX_CHAINS];
    [[unroll]] for (uint c = 0u; c < CHAINS; c++) chain[c] = lane + ((lane + c) & zero);
    [[dont_unroll]] for (uint i = 0u; i < iterations; i++) {
        [[unroll]] for (uint s = 0u; s < STEPS; s++) {
            [[unroll]] for (uint c = 0u; c < CHAINS; c++) {
                chain[c] = subgroupShuffleXor(chain[c], s % 2u == 0u ? even : odd);
            }
        }
        expected ^= flipped;
        [[unroll]] for (uint c = 0u; c < CHAINS; c++) arrivals += uint(chain[c] == expected);
    }
    prove(arrivals * expected_steps);
}
#else
// A sum is the same in every lane, and a compiler would turn the sum of that into a product. So
// each step first weighs it: the first lane gives it plus one, and the others nothing.
void main() {
    float weight = float(gl_SubgroupInvocationID == zero);
    float chain[MAX_CHAINS];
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
