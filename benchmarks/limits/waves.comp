#version 450
// Special-function units: a sine and an exponential for each multiplication.
layout(local_size_x = 128) in;
layout(binding = 0) buffer Values { vec4 values[]; };
layout(push_constant) uniform Push { uint turns; };

void main() {
    vec4 value = values[gl_GlobalInvocationID.x];
    for (uint turn = 0u; turn < turns; turn++) value = exp2(sin(value));
    values[gl_GlobalInvocationID.x] = value;
}
