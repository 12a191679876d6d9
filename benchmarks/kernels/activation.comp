#version 450
// Steps FIRST to LAST of a layer's tail, in place: scale, add a bias, ReLU, and add the input back.
layout(local_size_x = 128) in;
layout(constant_id = 0) const uint FIRST = 0u;
layout(constant_id = 1) const uint LAST = 3u;
layout(set = 0, binding = 0) readonly buffer Source { vec4 source[]; };
layout(set = 0, binding = 1) buffer Result { vec4 result[]; };

bool runs(uint step) { return FIRST <= step && step <= LAST; }

void main() {
    uint at = gl_GlobalInvocationID.x;
    vec4 value = runs(0u) ? 2.0 * source[at] : result[at];
    if (runs(1u)) value -= 8.0;
    if (runs(2u)) value = max(value, 0.0);
    if (runs(3u)) value += source[at];
    result[at] = value;
}
