#version 450
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_control_flow_attributes : require
// Each step hands a count to the far half of the workgroup through shared memory. Barriers with
// nothing between them could be merged, and nothing would show that they held.
#include "proof.glsl"
layout(local_size_x_id = 0) in;
layout(constant_id = 1) const uint STEPS = 8u;  // even
layout(push_constant) uniform Push { uint iterations, done, zero; };

const uint MAX_THREADS = 256u;
// Two halves take turns, so that one barrier a step is enough.
shared uint counts[2u * MAX_THREADS];

void main() {
    uint size = gl_WorkGroupSize.x, own = gl_LocalInvocationID.x;
    uint partner = (own + size / 2u + zero) % size, count = own & zero;
    [[dont_unroll]] for (uint i = 0u; i < iterations; i++) {
        [[unroll]] for (uint s = 0u; s < STEPS; s++) {
            counts[s % 2u * size + own] = count + 1u;
            barrier();
            count = counts[s % 2u * size + partner];
        }
    }
    prove(count);
}
