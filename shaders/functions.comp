#version 450
#extension GL_GOOGLE_include_directive : require
// Chains of dependent divisions, reciprocal square roots, exponentials or sines.
// Such a chain forgets where it began, and its last bits differ between devices. So it runs in
// laps of eight steps from a seed, and counts the laps that end where the host expects.
// variant fp16x1: -DT=float16_t -DBITS=16 -DWIDTH=1 -DV=float16_t
// variant fp16x2: -DT=float16_t -DBITS=16 -DWIDTH=2 -DV=f16vec2
// variant fp32x1: -DT=float -DBITS=32 -DWIDTH=1 -DV=float
// variant fp64x1: -DT=double -DBITS=64 -DWIDTH=1 -DV=double
// variant int16x1: -DINTEGER -DT=uint16_t -DBITS=16 -DWIDTH=1 -DV=uint16_t
// variant int16x2: -DINTEGER -DT=uint16_t -DBITS=16 -DWIDTH=2 -DV=u16vec2
// variant int32x1: -DINTEGER -DT=uint -DBITS=32 -DWIDTH=1 -DV=uint
// variant int64x1: -DINTEGER -DT=uint64_t -DBITS=64 -DWIDTH=1 -DV=uint64_t
#include "chain.glsl"
layout(constant_id = 4) const uint LAP_STEPS = 8u;
layout(constant_id = 5) const bool WIDENED = false;  // take exp and sin in fp32
layout(push_constant) uniform Push {
    uint iterations, done, threads, zero;
    float seed, even_operand, odd_operand, expected, tolerance;
};
const uint DIV = 0u, RSQRT = 1u, EXP = 2u;

V advance(V value, V operand) {
#ifndef INTEGER
    if (OPERATION == RSQRT) return inversesqrt(value);
#if BITS < 64
    // This is exp() as drivers compile it, with a factor in place of log2(e) that keeps it finite.
    if (OPERATION != DIV && WIDENED) {
        vec2 wide = vec2(OPERATION == EXP ? value * operand : value);
        return V(OPERATION == EXP ? exp2(wide) : sin(wide));
    }
    if (OPERATION == EXP) return exp2(value * operand);
    if (OPERATION != DIV) return sin(value);
#endif
#endif
    // The chain is the divisor, so no reciprocal can be kept; `precise` forbids b / (a / x) = bx / a.
    precise V quotient = operand / value;
    return quotient;
}

bool arrived(T value) {
#ifdef INTEGER
    return value == T(expected);
#else
    return abs(value - T(expected)) <= T(tolerance);
#endif
}

void main() {
    if (gl_LocalInvocationID.x >= threads) return;
    V chain[MAX_CHAINS];
    [[unroll]] for (uint c = 0u; c < CHAINS; c++) chain[c] = V(T(seed)) + unknown_zeros(c, zero);
    V even = V(T(even_operand)), odd = V(T(odd_operand));
    uint laps = 0u;
    [[dont_unroll]] for (uint i = 0u; i < iterations; i++) {
        [[unroll]] for (uint lap = 0u; lap < STEPS / 8u; lap++) {
            [[unroll]] for (uint s = 0u; s < LAP_STEPS; s++) {
                [[unroll]] for (uint c = 0u; c < CHAINS; c++) {
                    chain[c] = advance(chain[c], s % 2u == 0u ? even : odd);
                }
            }
            [[unroll]] for (uint c = 0u; c < CHAINS; c++) {
                [[unroll]] for (uint k = 0u; k < WIDTH; k++) {
                    laps += uint(arrived(component(chain[c], k)));
                }
                chain[c] = chain[c] * V(T(zero)) + V(T(seed));  // back to the seed, still dependent
            }
        }
    }
    prove(laps);
}
