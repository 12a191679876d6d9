#version 450
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_control_flow_attributes : require
// Holds WORDS of shared memory while it counts the resident workgroups. Every word is written before
// and read by another thread after, so none can be dropped.
#include "proof.glsl"
#include "residency.glsl"
layout(local_size_x_id = 0) in;
// A multiple of the workgroup's size. The default is all that Metal allows; see bounds.glsl.
layout(constant_id = 1) const uint WORDS = 8192u;
layout(push_constant) uniform Push { uint iterations, done, zero, words; };

shared uint held[WORDS];

void main() {
    uint size = gl_WorkGroupSize.x, lane = gl_LocalInvocationID.x, right = 0u;
    [[dont_unroll]] for (uint at = lane; at < words; at += size) held[at] = at + gl_WorkGroupID.x;
    if (lane == 0u) { SIGN_IN_AND_OUT(iterations, zero) }
    barrier();
    [[dont_unroll]] for (uint at = size - 1u - lane; at < words; at += size) {
        right += uint(held[at] == at + gl_WorkGroupID.x);
    }
    prove(right);
}
