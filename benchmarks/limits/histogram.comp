#version 450
// Atomics: every key is counted straight into a small table.
layout(local_size_x = 256) in;
layout(binding = 0) readonly buffer Keys { uint keys[]; };
layout(binding = 1) buffer Bins { uint bins[]; };

void main() {
    atomicAdd(bins[keys[gl_GlobalInvocationID.x] & (bins.length() - 1u)], 1u);
}
