#version 450
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_control_flow_attributes : require
// Keeps the fp32 units busy: CHAINS independent chains of FMAs, FMAS in an iteration.
// The multiplier is 1 and each step adds 1, but only the host knows, so nothing can be folded.
// One operand serves twice: GCN's FMA takes only one from a scalar register, and would be split.
// variant: -DLENGTH=MAX_CHAINS
// variant many: -DLENGTH=CHAINS
#include "bounds.glsl"
#include "proof.glsl"
layout(local_size_x_id = 0) in;
layout(constant_id = 1) const uint CHAINS = 8u;
layout(constant_id = 2) const uint FMAS = 128u;
layout(push_constant) uniform Push { uint iterations, done; float one, unused; uint zero; };

void main() {
    float chain[LENGTH];
    // Starting from the thread's index keeps the work off a scalar unit.
    float start = float(gl_LocalInvocationID.x & zero);
    [[unroll]] for (uint c = 0u; c < CHAINS; c++) chain[c] = start + float(c);
    [[dont_unroll]] for (uint i = 0u; i < iterations; i++) {
        [[unroll]] for (uint r = 0u; r < FMAS / CHAINS; r++) {
            [[unroll]] for (uint c = 0u; c < CHAINS; c++) chain[c] = fma(chain[c], one, one);
        }
    }
    uint steps = 0u;
    [[unroll]] for (uint c = 0u; c < CHAINS; c++) steps += uint(chain[c]) - c;
    prove(steps);
}
