#version 450
#extension GL_GOOGLE_include_directive : require
// Chains of dependent adds, multiplies or FMAs. vkbench/kernels/chains.py predicts the result.
// variant fp16x1: -DT=float16_t -DBITS=16 -DWIDTH=1 -DV=float16_t
// variant fp16x2: -DT=float16_t -DBITS=16 -DWIDTH=2 -DV=f16vec2
// variant fp16x4: -DT=float16_t -DBITS=16 -DWIDTH=4 -DV=f16vec4
// variant fp32x1: -DT=float -DBITS=32 -DWIDTH=1 -DV=float
// variant fp32x2: -DT=float -DBITS=32 -DWIDTH=2 -DV=vec2
// variant fp32x4: -DT=float -DBITS=32 -DWIDTH=4 -DV=vec4
// variant fp64x1: -DT=double -DBITS=64 -DWIDTH=1 -DV=double
// variant int16x1: -DINTEGER -DT=uint16_t -DBITS=16 -DWIDTH=1 -DV=uint16_t
// variant int16x2: -DINTEGER -DT=uint16_t -DBITS=16 -DWIDTH=2 -DV=u16vec2
// variant int32x1: -DINTEGER -DT=uint -DBITS=32 -DWIDTH=1 -DV=uint
// variant int64x1: -DINTEGER -DT=uint64_t -DBITS=64 -DWIDTH=1 -DV=uint64_t
#include "chain.glsl"
layout(push_constant) uniform Push {
    uint iterations, done, threads, zero;
    float seed, unit, back;
};
const uint ADD = 0u, MUL = 1u;
V one, fall, factor;  // the operands of floating-point chains

#ifdef INTEGER
// Integer algebra is exact, so a compiler may collapse any chain with a fixed operand. Here each
// value is made from the two before it, as Fibonacci's numbers are, and each is needed twice.
V advance(V value, V before, bool last) {
    if (OPERATION == ADD) return value + before;
    if (OPERATION == MUL) return value * before;
    return value * before + V(T(zero));
}

uint digest(T value) {
#if BITS == 64
    return uint(value) ^ uint(value >> 32);
#else
    return uint(value);
#endif
}
#else
// A chain starts at 1, and each step raises it by one unit. An iteration's last step takes back
// all but one of them, so that even fp16 can count the iterations exactly.
V advance(V value, V before, bool last) {
    if (OPERATION == ADD || (OPERATION == MUL && last)) {
        precise V sum = value + (last ? fall : one);  // `precise` forbids merging the steps
        return sum;
    }
    if (OPERATION == MUL) {  // its unit is the last place of the fraction
        precise V product = value * factor;
        return product;
    }
    // One register serves twice: three of 64 bits are more than a register file delivers at once.
    return fma(value, one, last ? fall : one);
}

uint digest(T value) {
    return uint(int(round(float(value - T(seed)) / unit)));
}
#endif

void main() {
    if (gl_LocalInvocationID.x >= threads) return;
    one = paired(V(T(seed)), zero);
    fall = paired(V(T(back)), zero);
    factor = paired(V(T(seed) + T(unit)), zero);
    V chain[MAX_CHAINS], before[MAX_CHAINS];
    [[unroll]] for (uint c = 0u; c < CHAINS; c++) {
        chain[c] = before[c] = paired(V(T(seed)) + unknown_zeros(c, zero), zero);
    }
    [[dont_unroll]] for (uint i = 0u; i < iterations; i++) {
        [[unroll]] for (uint s = 0u; s < STEPS; s++) {
            [[unroll]] for (uint c = 0u; c < CHAINS; c++) {
                V next = advance(chain[c], before[c], s == STEPS - 1u);
                before[c] = chain[c];
                chain[c] = next;
            }
        }
    }
    uint sum = 0u;
    [[unroll]] for (uint c = 0u; c < CHAINS; c++) {
        V end = paired(chain[c], zero);
        [[unroll]] for (uint k = 0u; k < WIDTH; k++) sum += digest(component(end, k));
    }
    prove(sum);
}
