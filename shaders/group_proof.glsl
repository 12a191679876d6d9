// Proof of work with one word for each workgroup, for kernels that a word for each thread would
// slow down. Every thread judges its own result, and the last also reports the work done.
layout(set = 0, binding = 0) coherent buffer Proof { uint proof[]; };

void prove_for_group(bool right, uint work) {
    if (!right) atomicAdd(proof[gl_WorkGroupID.x], 0x10001u);
    if (gl_LocalInvocationID.x == gl_WorkGroupSize.x - 1u) atomicAdd(proof[gl_WorkGroupID.x], work);
}
