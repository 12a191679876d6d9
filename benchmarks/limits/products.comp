#version 450
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#extension GL_EXT_control_flow_attributes : require
// Matrix units: each subgroup multiplies the tiles that it holds, over and over.
layout(local_size_x = 128) in;
layout(binding = 0) readonly buffer Tiles { float16_t tiles[]; };
layout(binding = 1) writeonly buffer Sums { float sums[]; };
layout(push_constant) uniform Push { uint turns; };

const uint SIDE = 16u, TILE = SIDE * SIDE, HELD = 4u;
const int ROWS = gl_CooperativeMatrixLayoutRowMajor;

void main() {
    coopmat<float16_t, gl_ScopeSubgroup, SIDE, SIDE, gl_MatrixUseA> left;
    coopmat<float16_t, gl_ScopeSubgroup, SIDE, SIDE, gl_MatrixUseB> right[HELD];
    coopmat<float, gl_ScopeSubgroup, SIDE, SIDE, gl_MatrixUseAccumulator> sum[HELD];
    coopMatLoad(left, tiles, HELD * TILE, SIDE, ROWS);
    [[unroll]] for (uint i = 0u; i < HELD; i++) {
        coopMatLoad(right[i], tiles, i * TILE, SIDE, ROWS);
        sum[i] = coopmat<float, gl_ScopeSubgroup, SIDE, SIDE, gl_MatrixUseAccumulator>(0.0);
    }
    for (uint turn = 0u; turn < turns; turn++) {
        [[unroll]] for (uint i = 0u; i < HELD; i++) sum[i] = coopMatMulAdd(left, right[i], sum[i]);
    }
    uint first = (gl_WorkGroupID.x * gl_NumSubgroups + gl_SubgroupID) * HELD;
    [[unroll]] for (uint i = 0u; i < HELD; i++) {
        coopMatStore(sum[i], sums, (first + i) * TILE % sums.length(), SIDE, ROWS);
    }
}
