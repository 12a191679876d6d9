#version 450
// Integer units: two chains of a multiplicative hash.
layout(local_size_x = 128) in;
layout(binding = 0) buffer Keys { uvec2 keys[]; };
layout(push_constant) uniform Push { uint turns; };

void main() {
    uvec2 key = keys[gl_GlobalInvocationID.x];
    for (uint turn = 0u; turn < turns; turn++) {
        for (uint round = 0u; round < 8u; round++) key = (key ^ key >> 15u) * 0x2C1B3C6Du + turn;
    }
    keys[gl_GlobalInvocationID.x] = key;
}
