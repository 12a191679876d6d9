#version 450
#extension GL_KHR_shader_subgroup_arithmetic : require
// A matrix of 4-bit weights, with a scale for each 32, times a vector. A subgroup takes a row.
layout(local_size_x = 128) in;
layout(binding = 0) readonly buffer Weights { uint weights[]; };
layout(binding = 1) readonly buffer Scales { float scales[]; };
layout(binding = 2) readonly buffer Vector { vec4 vector[]; };
layout(binding = 3) writeonly buffer Result { float result[]; };

vec4 unpacked(uint nibbles) {
    return vec4(uvec4(nibbles) >> uvec4(0u, 4u, 8u, 12u) & 15u) - 8.0;
}

void main() {
    uint words = vector.length() / 2u, teams = gl_NumWorkGroups.x * gl_NumSubgroups;
    for (uint row = gl_WorkGroupID.x * gl_NumSubgroups + gl_SubgroupID; row < result.length(); row += teams) {
        float sum = 0.0;
        for (uint at = gl_SubgroupInvocationID; at < words; at += gl_SubgroupSize) {
            uint word = weights[row * words + at];
            float eight = dot(unpacked(word), vector[2u * at]) + dot(unpacked(word >> 16u), vector[2u * at + 1u]);
            sum += scales[(row * words + at) / 4u] * eight;
        }
        sum = subgroupAdd(sum);
        if (subgroupElect()) result[row] = sum;
    }
}
