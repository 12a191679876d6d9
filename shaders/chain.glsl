// What the kernels that time a chain of instructions share.
// A variant defines T (the number type), BITS, WIDTH (1, 2 or 4), V (T's vector of that width)
// and, for integers, INTEGER.
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
#include "bounds.glsl"
#include "proof.glsl"
layout(local_size_x_id = 0) in;
layout(constant_id = 1) const uint CHAINS = 4u;
layout(constant_id = 2) const uint STEPS = 8u;  // of each chain, in an iteration
layout(constant_id = 3) const uint OPERATION = 0u;

// Zeros that the compiler must take to differ between threads, chains and components. Otherwise
// it would merge equal chains, or move them to a scalar unit.
V unknown_zeros(uint chain, uint zero) {
    return V((gl_LocalInvocationID.x + 4u * chain + uvec4(0u, 1u, 2u, 3u)) & zero);
}

// The same value, but the compiler must take each pair of fp16 numbers as one word with two
// different halves. With one number in both halves of an operand, Hopper runs at half its rate.
V paired(V value, uint zero) {
#if BITS == 16 && WIDTH > 1 && !defined(INTEGER)
    value.xy = unpackFloat2x16(packFloat2x16(value.xy) + zero);
#if WIDTH == 4
    value.zw = unpackFloat2x16(packFloat2x16(value.zw) + zero);
#endif
#endif
    return value;
}

T component(V value, uint index) {
#if WIDTH == 1
    return value;
#else
    return value[index];
#endif
}
