#version 450
// One link of a chain of dispatches. With no barrier between them they overlap, so it is atomic.
layout(local_size_x = 1) in;
layout(set = 0, binding = 0) buffer Counters { uint counters[]; };
layout(push_constant) uniform Push { uint place; };

void main() {
    atomicAdd(counters[place + gl_GlobalInvocationID.x], 1u);
}
