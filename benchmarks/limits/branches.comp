#version 450
// Divergence: neighbouring threads run different loops, or with IDLE every second one runs none.
layout(local_size_x = 128) in;
layout(constant_id = 0) const bool IDLE = false;
layout(binding = 0) buffer Values { vec4 values[]; };
layout(push_constant) uniform Push { uint turns; float factor; };

#define REPEAT(step) for (uint turn = 0u; turn < turns; turn++) for (int i = 0; i < 8; i++) step

void main() {
    uint id = gl_GlobalInvocationID.x;
    if (IDLE && id % 2u == 1u) return;
    vec4 value = values[id];
    if (IDLE || id % 3u == 0u) {
        REPEAT(value = value * factor + 0.25);
    } else if (id % 3u == 1u) {
        REPEAT(value = value * value + factor);
    } else {
        REPEAT(value = value.yzwx * factor - value);
    }
    values[id] = value;
}
