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

// The values are in rows, each given by its first value and its length. The first rows are short,
// since Mali keeps any longer array in memory. A compiler drops the elements past LIVE.
#define ALL_ROWS(ACT) \
    ACT(0, 16) ACT(16, 16) ACT(32, 16) ACT(48, 16) \
    ACT(64, 192) ACT(256, 256) ACT(512, 256) ACT(768, 256)
#define EACH(first, length) if (LIVE > first) [[unroll]] \
    for (uint v = 0u; v < (LIVE < first + length ? LIVE - first : length); v++)

#define ROW(first) row##first
#define DECLARE(first, length) float ROW(first)[length];
// Each value comes from the one before, and later goes into one sum: neither needs a temporary.
#define START(first, length) EACH(first, length) { ROW(first)[v] = next; next = fma(next, one, step); }
#define UPDATE(first, length) EACH(first, length) ROW(first)[v] = fma(ROW(first)[v], one, step);
#define ADD_UP(first, length) EACH(first, length) sum = fma(sum, one, ROW(first)[v]);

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

    ALL_ROWS(DECLARE)
    float next = float(gl_LocalInvocationID.x & zero), sum = 0.0;
    ALL_ROWS(START)
    // Tested at its end: at the start, AMD's LLVM keeps a second copy of every value for the exit.
    uint turns = counting != 0u ? 1u : iterations;
    if (turns != 0u) {
        [[dont_unroll]] do {
            ALL_ROWS(UPDATE)
        } while (--turns != 0u);
    }
    ALL_ROWS(ADD_UP)
    prove(uint(sum) - LIVE * (LIVE - 1u) / 2u);
}
