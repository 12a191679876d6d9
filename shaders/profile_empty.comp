#version 450
// The cost of a grid with no work in it. Its last thread counts the dispatch, as proof.
layout(local_size_x_id = 0, local_size_y_id = 1, local_size_z_id = 2) in;
layout(set = 0, binding = 0) buffer Tally { uint dispatches; };

void main() {
    if (gl_WorkGroupID + 1u == gl_NumWorkGroups && gl_LocalInvocationIndex == 0u) dispatches += 1u;
}
