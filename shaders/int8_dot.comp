#version 450
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_spirv_intrinsics : require
// Chains of dot products of four unsigned bytes, each added to the word that it was taken of.
// That word's low byte stays 128 and its weight is 2, so the bytes above it count the steps.
// Unsigned, because every GPU with such an instruction has that form; Adreno lacks the signed.
#include "bounds.glsl"
#include "proof.glsl"
layout(local_size_x_id = 0) in;
layout(constant_id = 1) const uint CHAINS = 4u;
layout(constant_id = 2) const uint STEPS = 8u;
layout(push_constant) uniform Push { uint iterations, done, threads, zero, weights; };

// OpUDot, with the capabilities DotProduct and DotProductInput4x8BitPacked.
spirv_instruction(extensions = ["SPV_KHR_integer_dot_product"], capabilities = [6019, 6018], id = 4451)
uint packed_dot(uint left, uint right, spirv_literal int format);

void main() {
    if (gl_LocalInvocationID.x >= threads) return;
    uint chain[MAX_CHAINS];
    [[unroll]] for (uint c = 0u; c < CHAINS; c++) {
        chain[c] = 128u + ((gl_LocalInvocationID.x + c) & zero);
    }
    [[dont_unroll]] for (uint i = 0u; i < iterations; i++) {
        [[unroll]] for (uint s = 0u; s < STEPS; s++) {
            [[unroll]] for (uint c = 0u; c < CHAINS; c++) chain[c] += packed_dot(chain[c], weights, 0);
        }
    }
    uint steps = 0u;
    [[unroll]] for (uint c = 0u; c < CHAINS; c++) steps += chain[c] >> 8;
    prove(steps);
}
