#version 450
#extension GL_EXT_control_flow_attributes : require
// c = a * b for n x n matrices, with every size left open for gemm.py to tune. A workgroup keeps
// slices of a and b, DEPTH deep, in shared memory, and each thread keeps ROWS x COLUMNS sums in
// registers. Memory is read WIDTH floats at a time. The tiles and DEPTH must divide n.
#ifndef WIDTH
#define WIDTH 4
#endif
#if WIDTH == 4
#define vec vec4
#define part(v, i) v[i]
#elif WIDTH == 2
#define vec vec2
#define part(v, i) v[i]
#else
#define vec float
#define part(v, i) v
#endif

layout(local_size_x = 16, local_size_y = 16, local_size_x_id = 0, local_size_y_id = 1) in;
layout(constant_id = 2) const uint ROWS = 4u;
layout(constant_id = 3) const uint COLUMNS = 4u;
layout(constant_id = 4) const uint DEPTH = 8u;
layout(constant_id = 5) const uint PAD = 0u; // words after each row of a's slice, to shift its banks
layout(set = 0, binding = 0) readonly buffer A { vec a[]; };
layout(set = 0, binding = 1) readonly buffer B { vec b[]; };
layout(set = 0, binding = 2) writeonly buffer C { vec c[]; };
layout(push_constant) uniform Push { uint n; };

const uint ACROSS = gl_WorkGroupSize.x, THREADS = ACROSS * gl_WorkGroupSize.y;
const uint HEIGHT = gl_WorkGroupSize.y * ROWS, PITCH = HEIGHT + PAD;
const uint VECTORS = COLUMNS / WIDTH, TILE_VECTORS = ACROSS * VECTORS, SLICE_VECTORS = DEPTH / WIDTH;
shared float slice_a[DEPTH * PITCH]; // transposed, so that a thread's rows are neighbours
shared vec slice_b[DEPTH * TILE_VECTORS];

void main() {
    uint x = gl_LocalInvocationID.x, y = gl_LocalInvocationID.y, row_vectors = n / WIDTH;
    uint top = gl_WorkGroupID.y * HEIGHT, left = gl_WorkGroupID.x * TILE_VECTORS;
    vec sums[ROWS * VECTORS];
    [[unroll]] for (uint i = 0u; i < ROWS * VECTORS; i++) sums[i] = vec(0.0);
    for (uint depth = 0u; depth < n; depth += DEPTH) {
        for (uint at = gl_LocalInvocationIndex; at < HEIGHT * SLICE_VECTORS; at += THREADS) {
            uint row = at / SLICE_VECTORS, k = at % SLICE_VECTORS;
            vec loaded = a[(top + row) * row_vectors + depth / WIDTH + k];
            [[unroll]] for (uint i = 0u; i < WIDTH; i++) {
                slice_a[(k * WIDTH + i) * PITCH + row] = part(loaded, i);
            }
        }
        for (uint at = gl_LocalInvocationIndex; at < DEPTH * TILE_VECTORS; at += THREADS) {
            slice_b[at] = b[(depth + at / TILE_VECTORS) * row_vectors + left + at % TILE_VECTORS];
        }
        barrier();
        for (uint k = 0u; k < DEPTH; k++) {
            vec from_b[VECTORS];
            [[unroll]] for (uint j = 0u; j < VECTORS; j++) {
                from_b[j] = slice_b[k * TILE_VECTORS + j * ACROSS + x];
            }
            [[unroll]] for (uint i = 0u; i < ROWS; i++) {
                float from_a = slice_a[k * PITCH + y * ROWS + i];
                [[unroll]] for (uint j = 0u; j < VECTORS; j++) {
                    sums[i * VECTORS + j] += from_a * from_b[j];
                }
            }
        }
        barrier();
    }
    [[unroll]] for (uint i = 0u; i < ROWS; i++) {
        [[unroll]] for (uint j = 0u; j < VECTORS; j++) {
            c[(top + y * ROWS + i) * row_vectors + left + j * ACROSS + x] = sums[i * VECTORS + j];
        }
    }
}
