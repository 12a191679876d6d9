#version 450
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_control_flow_attributes : require
// Lane l chases through shared memory from word l * stride, 16 loads in an iteration. Each word
// points to the next, so all lanes move together and keep their pattern of banks.
#include "proof.glsl"
layout(local_size_x_id = 0) in;
layout(push_constant) uniform Push { uint iterations, done, stride, one; };

const uint WORDS = 4096u;
shared uint links[WORDS];

void main() {
    for (uint i = gl_LocalInvocationID.x; i < WORDS; i += gl_WorkGroupSize.x) {
        links[i] = (i + one) % WORDS;
    }
    barrier();
    uint start = gl_LocalInvocationID.x * stride % WORDS, p = start;
    [[dont_unroll]] for (uint i = 0u; i < iterations; i++) {
        [[unroll]] for (uint r = 0u; r < 16u; r++) p = links[p];
    }
    prove((p - start) % WORDS + iterations);
}
