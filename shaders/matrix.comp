#version 450
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_cooperative_matrix : require
#pragma use_vulkan_memory_model
// The inner loop of a matrix product: ROWS tiles of A times COLUMNS tiles of B, in registers.
// A is all ones and B has ones in its first row, so each product adds 1 to every element.
// variant f16_f16: -DINPUT=float16_t -DINPUT_BYTES=2 -DSUM=float16_t -DSUM_BYTES=2
// variant f16_f32: -DINPUT=float16_t -DINPUT_BYTES=2 -DSUM=float -DSUM_BYTES=4
// variant s8_s32: -DINPUT=int8_t -DINPUT_BYTES=1 -DSUM=int -DSUM_BYTES=4
// variant u8_u32: -DINPUT=uint8_t -DINPUT_BYTES=1 -DSUM=uint -DSUM_BYTES=4
// variant bf16_f32: -DINPUT=float16_t -DINPUT_BYTES=2 -DSUM=float -DSUM_BYTES=4 --retype=bf16
// variant e4m3_f32: -DINPUT=uint8_t -DINPUT_BYTES=1 -DSUM=float -DSUM_BYTES=4 --retype=e4m3
// variant e5m2_f32: -DINPUT=uint8_t -DINPUT_BYTES=1 -DSUM=float -DSUM_BYTES=4 --retype=e5m2
#include "proof.glsl"
layout(local_size_x_id = 0) in;
layout(constant_id = 1) const uint ROWS = 2u;
layout(constant_id = 2) const uint COLUMNS = 2u;
layout(constant_id = 3) const uint STEPS = 1u;
layout(constant_id = 4) const uint M = 16u;
layout(constant_id = 5) const uint N = 16u;
layout(constant_id = 6) const uint K = 16u;
layout(set = 0, binding = 1) readonly buffer Operands { uint words[]; };
layout(push_constant) uniform Push { uint iterations, done, zero, b_word, sum_word; };

const uint MAX_ROWS = 2u, MAX_COLUMNS = 4u;  // see bounds.glsl

void main() {
    // Loaded, each from a place that might differ: equal tiles, or halves of one, would be merged.
    coopmat<INPUT, gl_ScopeSubgroup, M, K, gl_MatrixUseA> a[MAX_ROWS];
    coopmat<INPUT, gl_ScopeSubgroup, K, N, gl_MatrixUseB> b[MAX_COLUMNS];
    coopmat<SUM, gl_ScopeSubgroup, M, N, gl_MatrixUseAccumulator> sums[MAX_ROWS * MAX_COLUMNS];
    const int BY_ROW = gl_CooperativeMatrixLayoutRowMajor;
    const int BY_COLUMN = gl_CooperativeMatrixLayoutColumnMajor;
    [[unroll]] for (uint r = 0u; r < ROWS; r++) {
        coopMatLoad(a[r], words, r * zero, K * INPUT_BYTES / 4u, BY_ROW);
    }
    [[unroll]] for (uint c = 0u; c < COLUMNS; c++) {
        coopMatLoad(b[c], words, b_word + c * zero, K * INPUT_BYTES / 4u, BY_COLUMN);
    }
    [[unroll]] for (uint t = 0u; t < ROWS * COLUMNS; t++) {
        coopMatLoad(sums[t], words, sum_word + t * zero, N * SUM_BYTES / 4u, BY_ROW);
    }
    [[dont_unroll]] for (uint i = 0u; i < iterations; i++) {
        [[unroll]] for (uint s = 0u; s < STEPS; s++) {
            [[unroll]] for (uint t = 0u; t < ROWS * COLUMNS; t++) {
                sums[t] = coopMatMulAdd(a[t / COLUMNS], b[t % COLUMNS], sums[t]);
            }
        }
        // A driver that emulates matrices could keep the products. With one step it cannot, since
        // A's tiles change places; that costs a little, so the host runs both and compares.
        if (STEPS == 1u) {
            coopmat<INPUT, gl_ScopeSubgroup, M, K, gl_MatrixUseA> first = a[0];
            [[unroll]] for (uint r = 1u; r < ROWS; r++) a[r - 1u] = a[r];
            a[ROWS - 1u] = first;
        }
    }
    uint products = 0u;
    [[unroll]] for (uint t = 0u; t < ROWS * COLUMNS; t++) {
        bool even = true;
        [[unroll]] for (int e = 1; e < sums[t].length(); e++) even = even && sums[t][e] == sums[t][0];
        products += even ? uint(sums[t][0]) : 0u;
    }
    prove(products);
}
