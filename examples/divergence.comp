#version 450
#extension GL_EXT_control_flow_attributes : require
// Neighbouring threads take `ways` different paths of equal length, so a warp runs them in turn.
#include "proof.glsl"
layout(local_size_x = 128) in;
layout(push_constant) uniform Push { uint iterations, done, ways; float one; };

// Each path has its own constants, or the compiler would merge them. Its 64 FMAs cancel in pairs.
#define PATH(n) case n: \
    [[unroll]] for (int i = 0; i < 16; i++) { \
        a = fma(a, one, n + 1.0); b = fma(b, one, n + 2.0); \
        c = fma(c, one, -(n + 1.0)); d = fma(d, one, -(n + 2.0)); \
    } \
    steps += uint(one); break;
#define FOUR(n) PATH(n) PATH((n + 1)) PATH((n + 2)) PATH((n + 3))
#define SIXTEEN(n) FOUR(n) FOUR((n + 4)) FOUR((n + 8)) FOUR((n + 12))

void main() {
    float a = 0.0, b = 0.0, c = 0.0, d = 0.0;
    uint steps = 0u;
    [[dont_unroll]] for (uint turn = 0u; turn < iterations; turn++) {
        // The path changes with the turn, so the branch cannot move out of the loop.
        switch (int((gl_LocalInvocationID.x + turn) & (ways - 1u))) { SIXTEEN(0) SIXTEEN(16) }
    }
    prove(steps + uint(a + c) + uint(b + d));
}
