#version 450
// Bandwidth: the grid reads `turns` vectors for each thread, going round the buffer.
layout(local_size_x = 256) in;
layout(binding = 0) readonly buffer Data { vec4 data[]; };
layout(binding = 1) writeonly buffer Sums { float sums[]; };
layout(push_constant) uniform Push { uint turns; };

void main() {
    uint first = gl_WorkGroupID.x * turns * 256u + gl_LocalInvocationID.x;
    uint mask = data.length() - 1u;
    vec4 sum = vec4(0.0);
    for (uint turn = 0u; turn < turns; turn++) sum += data[(first + turn * 256u) & mask];
    sums[gl_GlobalInvocationID.x] = sum.x + sum.y + sum.z + sum.w;
}
