#version 450
// Shared memory: each thread walks a row of a tile, so a warp reads down a column.
layout(local_size_x = 128) in;
layout(constant_id = 0) const uint PITCH = 32u;  // 33 would have no conflicts
layout(binding = 0) buffer Values { float values[]; };
layout(push_constant) uniform Push { uint turns; };

shared float tile[128u * PITCH];

void main() {
    uint row = gl_LocalInvocationID.x;
    float sum = values[gl_GlobalInvocationID.x];
    for (uint i = 0u; i < PITCH; i++) tile[i * 128u + row] = sum + float(i);
    barrier();
    for (uint turn = 0u; turn < turns; turn++) sum += tile[row * PITCH + (turn * 5u & 31u)];
    values[gl_GlobalInvocationID.x] = sum;
}
