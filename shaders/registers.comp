#version 450
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_control_flow_attributes : require
// Holds LIVE values in registers, and updates each once in an iteration. More than once would
// let a compiler reorder the updates and spend many more registers on that.
// When counting, it first counts how many workgroups are on the chip together.
#include "proof.glsl"
#include "residency.glsl"
layout(local_size_x_id = 0) in;
layout(constant_id = 1) const uint LIVE = 8u;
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
        SIGN_IN_AND_OUT(iterations, zero)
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
