#version 450
// Counts the words of a shader's output that are not close to those expected, and finds the first.
// vkbench/profiling/checking.py is the other half, and has the last word on those.
layout(local_size_x = 128) in;
layout(set = 0, binding = 0) readonly buffer Found { uint found[]; };
layout(set = 0, binding = 1) readonly buffer Wanted { uint wanted[]; };
layout(set = 0, binding = 2) buffer Tally { uint suspects, first_inverted; };
layout(push_constant) uniform Push { uint count, float_bits, span; float rtol, atol; };

vec2 numbers(uint word) {
    return float_bits == 16u ? unpackHalf2x16(word) : vec2(uintBitsToFloat(word), 0.0);
}

// By its bits, since a compiler may assume that no float is NaN or infinite.
bool is_finite(uint word) {
    if (float_bits == 32u) return (word & 0x7F800000u) != 0x7F800000u;
    return (word & 0x7C00u) != 0x7C00u && (word & 0x7C000000u) != 0x7C000000u;
}

bool is_close(uint i) {
    if (found[i] == wanted[i]) return true;
    if (float_bits == 0u || !is_finite(found[i]) || !is_finite(wanted[i])) return false;
    vec2 error = abs(numbers(found[i]) - numbers(wanted[i])), scale = abs(numbers(wanted[i]));
    if (all(lessThanEqual(error, atol + rtol * scale))) return true;
    if (span == 0u) return false;
    for (uint j = i / span * span; j < min(count, (i / span + 1u) * span); j++) {
        vec2 near = is_finite(wanted[j]) ? abs(numbers(wanted[j])) : vec2(0.0);
        scale = max(scale, max(near.x, near.y));
    }
    return all(lessThanEqual(error, atol + rtol * scale));
}

void main() {
    uint differing = 0u, first = ~0u;
    for (uint i = gl_GlobalInvocationID.x; i < count; i += gl_NumWorkGroups.x * 128u) {
        if (is_close(i)) continue;
        differing++;
        first = min(first, i);
    }
    if (differing == 0u) return;
    atomicAdd(suspects, differing);
    atomicMax(first_inverted, ~first);
}
