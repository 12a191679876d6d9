#version 450
// y = alpha * x + y. For each element: 2 operations, and 12 bytes (two loads and a store).
layout(local_size_x = 256, local_size_x_id = 0) in;
layout(set = 0, binding = 0) readonly buffer X { float x[]; };
layout(set = 0, binding = 1) buffer Y { float y[]; };
layout(push_constant) uniform Push { float alpha; };

void main() {
    uint i = gl_GlobalInvocationID.x;
    if (i < x.length() && i < y.length()) y[i] = alpha * x[i] + y[i];
}
