#version 450
// Gives a profiled shader's buffer its first contents, or counts how far it has left them.
// vkbench/profiling/patterns.py is the other half.
layout(local_size_x = 128) in;
layout(constant_id = 0) const bool SURVEY = false;
layout(set = 0, binding = 0) buffer Words { uint words[]; };
layout(set = 0, binding = 1) readonly buffer Original { uint original[]; };
layout(set = 0, binding = 2) buffer Tally { uint changed, digest; };
layout(push_constant) uniform Push { uint count, pattern, seed, head, period; };

const uint ZEROS = 0u, COPY = 1u, FLOAT32 = 2u, FLOAT16 = 3u, FLOAT64 = 4u;
const uint INDEX32 = 5u, INDEX64 = 6u, MASKED = 8u;

uint mix_bits(uint word) {
    word = (word ^ (word >> 16)) * 0x85EBCA6Bu;
    word = (word ^ (word >> 13)) * 0xC2B2AE35u;
    return word ^ (word >> 16);
}

// Floats lie in [-1, 1), with no NaN or subnormal; wide integers can index their own buffer.
uint first_word(uint i) {
    if (pattern == ZEROS) return 0u;
    if (pattern == COPY) return original[i];
    uint bits = mix_bits(i + mix_bits(seed));
    bool high = (i & 1u) == 1u;
    if (pattern == FLOAT32) return floatBitsToUint(float(bits >> 8) / 8388608.0 - 1.0);
    if (pattern == FLOAT16) return packHalf2x16(vec2(bits >> 20, bits & 4095u) / 2048.0 - 1.0);
    if (pattern == FLOAT64 && high) {
        uint single = floatBitsToUint(float(bits >> 8 | 1u) / 16777216.0);
        return (single >> 3) + ((1023u - 127u) << 20) | bits << 31;
    }
    if (pattern == MASKED) {
        uint at = 2u * (i < head ? i : head + (i - head) % period);
        return bits & original[at] | original[at + 1u];
    }
    if (pattern == INDEX32) return bits % count;
    if (pattern == INDEX64) return high ? 0u : bits % max(1u, count / 2u);
    return bits;
}

void main() {
    uint differing = 0u, sum = 0u;
    for (uint i = gl_GlobalInvocationID.x; i < count; i += gl_NumWorkGroups.x * 128u) {
        if (SURVEY) {
            differing += uint(words[i] != first_word(i));
            sum += mix_bits(words[i] ^ mix_bits(i));
        } else {
            words[i] = first_word(i);
        }
    }
    if (SURVEY) {
        atomicAdd(changed, differing);
        atomicAdd(digest, sum);
    }
}
