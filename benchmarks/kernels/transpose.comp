#version 450
// Transposes an n x n matrix through a shared tile of SIDE x SIDE, whose rows take ROW words.
layout(local_size_x = SIDE, local_size_y = 128 / SIDE) in;
layout(set = 0, binding = 0) readonly buffer Source { uint source[]; };
layout(set = 0, binding = 1) writeonly buffer Result { uint result[]; };
layout(push_constant) uniform Push { uint n; };

shared uint tile[SIDE * ROW];

void main() {
    uvec2 corner = gl_WorkGroupID.xy * SIDE;
    uint x = gl_LocalInvocationID.x;
    for (uint pass = 0u; pass < SIDE; pass += gl_WorkGroupSize.y) {
        uint y = pass + gl_LocalInvocationID.y;
        tile[y * ROW + x] = source[(corner.y + y) * n + corner.x + x];
    }
    barrier();
    for (uint pass = 0u; pass < SIDE; pass += gl_WorkGroupSize.y) {
        uint y = pass + gl_LocalInvocationID.y;
        result[(corner.x + y) * n + corner.y + x] = tile[x * ROW + y];
    }
}
