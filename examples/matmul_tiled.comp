#version 450
#extension GL_EXT_control_flow_attributes : require
// c = a * b for n x n matrices. A workgroup computes a tile of c from slices of a and b that it
// keeps in shared memory, and each thread keeps BLOCK x BLOCK sums in registers.
// n must be a multiple of the tile, 16 BLOCK. 2 n^3 operations, and 8 n^3 / (16 BLOCK) bytes.
layout(local_size_x = 256) in;
layout(constant_id = 0) const uint BLOCK = 4u;
layout(set = 0, binding = 0) readonly buffer A { float a[]; };
layout(set = 0, binding = 1) readonly buffer B { float b[]; };
layout(set = 0, binding = 2) writeonly buffer C { float c[]; };
layout(push_constant) uniform Push { uint n; };

const uint SIDE = 16u, TILE = SIDE * BLOCK;
shared float slice_a[TILE * SIDE], slice_b[SIDE * TILE];

void multiply_tile(uint top, uint left) {
    uint x = gl_LocalInvocationID.x % SIDE, y = gl_LocalInvocationID.x / SIDE;
    float sums[BLOCK * BLOCK];
    [[unroll]] for (uint i = 0u; i < BLOCK * BLOCK; i++) sums[i] = 0.0;
    for (uint depth = 0u; depth < n; depth += SIDE) {
        [[unroll]] for (uint i = 0u; i < BLOCK; i++) {
            slice_a[(y + SIDE * i) * SIDE + x] = a[(top + y + SIDE * i) * n + depth + x];
            slice_b[y * TILE + x + SIDE * i] = b[(depth + y) * n + left + x + SIDE * i];
        }
        barrier();
        [[unroll]] for (uint k = 0u; k < SIDE; k++) {
            float from_b[BLOCK];
            [[unroll]] for (uint j = 0u; j < BLOCK; j++) from_b[j] = slice_b[k * TILE + x + SIDE * j];
            [[unroll]] for (uint i = 0u; i < BLOCK; i++) {
                float from_a = slice_a[(y + SIDE * i) * SIDE + k];
                [[unroll]] for (uint j = 0u; j < BLOCK; j++) sums[i * BLOCK + j] += from_a * from_b[j];
            }
        }
        barrier();
    }
    [[unroll]] for (uint i = 0u; i < BLOCK; i++) {
        [[unroll]] for (uint j = 0u; j < BLOCK; j++) {
            c[(top + y + SIDE * i) * n + left + x + SIDE * j] = sums[i * BLOCK + j];
        }
    }
}

void main() {
    // Workgroups share out the tiles, so that one grid serves every BLOCK.
    uint across = n / TILE;
    for (uint tile = gl_WorkGroupID.x; tile < across * across; tile += gl_NumWorkGroups.x) {
        multiply_tile(tile / across * TILE, tile % across * TILE);
    }
}
