#version 450
// Every thread draws a ticket from one shared counter, and writes down which it got.
layout(local_size_x_id = 0) in;
layout(constant_id = 1) const bool STAGGERED = false;
layout(set = 0, binding = 0) writeonly buffer Tickets { uint tickets[]; };

shared uint next;

// A warp leaves the loop with its slowest lane, so later warps come out well before earlier ones.
// No two threads wait alike, so the waiting itself favours no size.
uint one_after_waiting() {
    uint noise = gl_LocalInvocationID.x + 1u;
    for (uint turn = gl_LocalInvocationID.x; turn < gl_WorkGroupSize.x; turn++) {
        noise ^= noise << 13;
        noise ^= noise >> 17;
        noise ^= noise << 5;
    }
    return uint(noise != 0u);  // xorshift never reaches 0, which no compiler knows
}

void main() {
    if (gl_LocalInvocationID.x == 0u) next = 0u;
    barrier();
    uint one = 1u;
    if (STAGGERED) one = one_after_waiting();
    tickets[gl_GlobalInvocationID.x] = atomicAdd(next, one);
}
