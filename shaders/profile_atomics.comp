#version 450
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_control_flow_attributes : require
// Atomic adds to the addresses that a profiled shader's warps were seen to use. The table has a
// row for each such warp; vkbench/profiling/limits/atomics.py makes it.
#include "proof.glsl"
layout(local_size_x = 128) in;
layout(constant_id = 0) const bool IN_SHARED = false;
layout(constant_id = 1) const bool USES_RESULT = false;
layout(constant_id = 2) const bool INCREMENTS = false;  // a GPU may merge those within a warp
layout(set = 0, binding = 1) readonly buffer Table { uint table[]; };
layout(set = 0, binding = 2) buffer Words { uint words[]; };
layout(push_constant) uniform Push { uint iterations, done, rows, width, span, one, zero; };

const uint SHARED_WORDS = 2048u, HELD = 4u, COPIES = 16u, APART = 1u << 30, NONE = 0xFFFFFFFFu;
shared uint shared_words[SHARED_WORDS];

void main() {
    uint warp = gl_GlobalInvocationID.x / width, lane = gl_GlobalInvocationID.x % width;
    uint held[HELD], seen = 0u, turns = 0u, term = INCREMENTS ? 1u : one;
    [[unroll]] for (uint k = 0u; k < HELD; k++) {
        uint number = warp * HELD + k, word = table[number % rows * width + lane];
        held[k] = word == NONE || word < APART ? word : word - APART + number / rows % COPIES * span;
    }
    [[dont_unroll]] for (; turns < iterations; turns++) {
        [[unroll]] for (uint k = 0u; k < HELD; k++) {
            if (held[k] == NONE) continue;
            uint old = IN_SHARED ? atomicAdd(shared_words[held[k]], term)
                                 : atomicAdd(words[held[k]], term);
            if (USES_RESULT) seen ^= old;
        }
    }
    barrier();
    // Shared memory that is never read would be dropped, with its atomics.
    if (IN_SHARED) seen ^= shared_words[lane];
    prove(turns + (seen & zero));
}
