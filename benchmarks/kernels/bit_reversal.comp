#version 450
// Puts 2 ** bits words in bit-reversed order, as an FFT does: by a gather, or by a scatter.
layout(local_size_x = 128) in;
layout(constant_id = 0) const bool GATHER = true;
layout(set = 0, binding = 0) readonly buffer Source { uint source[]; };
layout(set = 0, binding = 1) writeonly buffer Result { uint result[]; };
layout(push_constant) uniform Push { uint bits; };

void main() {
    for (uint k = 0u; k < 4u; k++) {
        uint at = (gl_WorkGroupID.x * 4u + k) * 128u + gl_LocalInvocationID.x;
        uint reversed = bitfieldReverse(at) >> 32u - bits;
        result[GATHER ? at : reversed] = source[GATHER ? reversed : at];
    }
}
