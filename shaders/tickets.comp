#version 450
// Every thread draws a ticket from one shared counter, and writes down which it got.
layout(local_size_x_id = 0) in;
layout(set = 0, binding = 0) writeonly buffer Tickets { uint tickets[]; };

shared uint next;

void main() {
    if (gl_LocalInvocationID.x == 0u) next = 0u;
    barrier();
    tickets[gl_GlobalInvocationID.x] = atomicAdd(next, 1u);
}
