#version 450
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_control_flow_attributes : require
// Holds LIVE values in registers, and updates each ROUNDS times in an iteration.
// As a census it first counts how many workgroups are on the chip together. Each lingers for a
// fixed number of memory accesses and never waits for another, so nothing can hang.
#include "proof.glsl"
layout(local_size_x_id = 0) in;
layout(constant_id = 1) const uint LIVE = 8u;
layout(constant_id = 2) const uint ROUNDS = 1u;
layout(set = 0, binding = 1) buffer Census { uint present, most, arrived; };
layout(push_constant) uniform Push { uint iterations, done; float one, step; uint zero, census; };

void main() {
    if (census != 0u && gl_LocalInvocationID.x == 0u) {
        atomicMax(most, atomicAdd(present, 1u) + 1u);
        // Waiting on memory leaves the core free to start every workgroup that fits.
        uint seen = 0u;
        [[dont_unroll]] for (uint i = 0u; i < iterations; i++) {
            seen = atomicAdd(proof[gl_GlobalInvocationID.x + (seen & zero)], zero);
        }
        atomicAdd(present, (seen & zero) - 1u);
        atomicAdd(arrived, 1u);
    }
    barrier();

    float value[LIVE];
    float start = float(gl_LocalInvocationID.x & zero);
    [[unroll]] for (uint v = 0u; v < LIVE; v++) value[v] = start + float(v);
    [[dont_unroll]] for (uint i = census != 0u ? 1u : iterations; i != 0u; i--) {
        [[unroll]] for (uint r = 0u; r < ROUNDS; r++) {
            [[unroll]] for (uint v = 0u; v < LIVE; v++) value[v] = fma(value[v], one, step);
        }
    }
    uint steps = 0u;
    [[unroll]] for (uint v = 0u; v < LIVE; v++) steps += uint(value[v]) - v;
    prove(steps);
}
