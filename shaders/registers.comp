#version 450
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_control_flow_attributes : require
// Holds LIVE values in registers, and updates each once in an iteration. More than once would
// let a compiler reorder the updates and spend many more registers on that.
// When counting, it first counts how many workgroups are on the chip together. Each lingers for a
// fixed number of memory accesses and never waits for another, so nothing can hang.
#include "proof.glsl"
layout(local_size_x_id = 0) in;
layout(constant_id = 1) const uint LIVE = 8u;
layout(set = 0, binding = 1) buffer Residency { uint present, most, arrived; };
layout(push_constant) uniform Push { uint iterations, done; float one, step; uint zero, counting; };

void main() {
    if (counting != 0u && gl_LocalInvocationID.x == 0u) {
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
    // Each value comes from the one before, and later goes into one sum: neither needs a temporary.
    value[0] = float(gl_LocalInvocationID.x & zero);
    [[unroll]] for (uint v = 1u; v < LIVE; v++) value[v] = fma(value[v - 1u], one, step);
    [[dont_unroll]] for (uint i = counting != 0u ? 1u : iterations; i != 0u; i--) {
        [[unroll]] for (uint v = 0u; v < LIVE; v++) value[v] = fma(value[v], one, step);
    }
    float sum = 0.0;
    [[unroll]] for (uint v = 0u; v < LIVE; v++) sum = fma(sum, one, value[v]);
    prove(uint(sum) - LIVE * (LIVE - 1u) / 2u);
}
