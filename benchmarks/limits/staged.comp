#version 450
#extension GL_EXT_control_flow_attributes : require
// Latency: few threads hold much shared memory, and each waits for one load at a time.
layout(local_size_x = 64, local_size_x_id = 0) in;
layout(constant_id = 1) const uint WORDS = 8192u;
layout(binding = 0) readonly buffer Data { float data[]; };
layout(binding = 1) writeonly buffer Sums { float sums[]; };
layout(push_constant) uniform Push { uint turns; };

shared float stage[WORDS];

void main() {
    uint lane = gl_LocalInvocationID.x, size = gl_WorkGroupSize.x;
    float sum = 0.0;
    [[dont_unroll]] for (uint turn = 0u; turn < turns; turn++) {
        sum += data[(gl_WorkGroupID.x * turns + turn) * size + lane];
        stage[(turn * size + lane) % WORDS] = sum;
    }
    barrier();
    sums[gl_GlobalInvocationID.x] = stage[(turns * size - 1u - lane) % WORDS];
}
