#version 450
// One link of a chain of dispatches. With no barrier between them they overlap, so it is atomic.
layout(local_size_x = 1) in;
layout(set = 0, binding = 0) buffer Proof { uint proof[]; };

void main() {
    atomicAdd(proof[gl_GlobalInvocationID.x], 1u);
}
