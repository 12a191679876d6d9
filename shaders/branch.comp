#version 450
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_control_flow_attributes : require
// Neighbouring threads take `ways` different paths out of 32, each of FMAS fused multiply-adds.
// Every turn moves them all on by one path. So the branch cannot leave the loop, and the same code
// passes through the instruction cache however many ways there are.
#include "proof.glsl"
layout(local_size_x_id = 0) in;
layout(constant_id = 1) const uint FMAS = 64u;
layout(push_constant) uniform Push { uint iterations, done, ways; float one; uint zero; };

// A path's own constant keeps it from being merged with the others. Half of the chains take away
// what the rest add, and one more step counts the turn.
#define PATH(n) case (n): \
    [[unroll]] for (uint i = 0u; i < FMAS / 4u; i++) { \
        chains = fma(chains, factor, vec4(1.0, 2.0, -1.0, -2.0) * float((n) + 1u)); \
    } \
    turns = fma(turns, factor.x, factor.x); \
    break;
#define PATHS_4(n) PATH(n) PATH(n + 1u) PATH(n + 2u) PATH(n + 3u)
#define PATHS_16(n) PATHS_4(n) PATHS_4(n + 4u) PATHS_4(n + 8u) PATHS_4(n + 12u)

void main() {
    uint lane = gl_LocalInvocationID.x;
    // Unlike in each thread and chain for all the compiler knows, so no scalar unit can have them.
    vec4 chains = vec4((lane + uvec4(0u, 1u, 2u, 3u)) & zero), factor = vec4(one + chains.x);
    float turns = 0.0;
    [[dont_unroll]] for (uint turn = 0u; turn < iterations; turn++) {
        switch ((lane & (ways - 1u)) + turn & 31u) { PATHS_16(0u) PATHS_16(16u) }
    }
    prove(uint(turns + abs(chains.x + chains.z) + abs(chains.y + chains.w)));
}
