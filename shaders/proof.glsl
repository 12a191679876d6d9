// Proof of work; vkbench/measure/checksum.py is the other half.
layout(set = 0, binding = 0) coherent buffer Proof { uint proof[]; };

void prove(uint word) {
    proof[gl_GlobalInvocationID.x] += word;
}
