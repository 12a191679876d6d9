#version 450
#extension GL_EXT_control_flow_attributes : require
// Eight independent chains of multiply-adds in each thread.
// For each element: 256 operations in a turn, and 8 bytes in all.
layout(local_size_x = 128) in;
layout(set = 0, binding = 0) readonly buffer Start { float start[]; };
layout(set = 0, binding = 1) writeonly buffer Result { float result[]; };
layout(push_constant) uniform Push { uint turns; float factor, term; };

const uint CHAINS = 8u, STEPS = 16u;

void main() {
    uint i = gl_GlobalInvocationID.x;
    if (i >= start.length() || i >= result.length()) return;
    float chain[CHAINS];
    [[unroll]] for (uint c = 0u; c < CHAINS; c++) chain[c] = start[i] + float(c);
    for (uint turn = 0u; turn < turns; turn++) {
        [[unroll]] for (uint s = 0u; s < STEPS; s++) {
            [[unroll]] for (uint c = 0u; c < CHAINS; c++) chain[c] = fma(chain[c], factor, term);
        }
    }
    float sum = 0.0;
    [[unroll]] for (uint c = 0u; c < CHAINS; c++) sum += chain[c];
    result[i] = sum;
}
