#version 450
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_control_flow_attributes : require
// variant buffer: -DBUFFER
// variant image: -DIMAGE
// variant constant: -DCONSTANT
// variant shared: -DSHARED
// In an iteration a workgroup reads one tile: LOADS vectors for each thread. It picks the tile at
// random, so that no workgroup rides in another's wake, or with ONE_PASS takes its turn in a
// single pass. The data is random, but each vector's words add up to a known sum.
#include "morton.glsl"
layout(local_size_x_id = 0) in;
#include "group_proof.glsl"
layout(constant_id = 1) const uint LOADS = 4u;
layout(constant_id = 2) const bool ONE_PASS = false;
layout(constant_id = 3) const bool MASKED = false;  // for a working set smaller than a tile
layout(constant_id = 4) const uint VECTORS = 1u;  // of the uniform buffer; see bounds.glsl
layout(push_constant) uniform Push { uint iterations, done, tiles, mask, lane_mask, vector_sum; };

#if defined(IMAGE)
layout(set = 0, binding = 1) uniform usampler2D data;
#define Place uvec2
Place place_of(uint index) { return texel_at(index); }
uvec4 load(Place at) { return texelFetch(data, ivec2(at), 0); }
#else
#define Place uint
Place place_of(uint index) { return index; }
#if defined(CONSTANT)
layout(set = 0, binding = 1) uniform Data { uvec4 data[VECTORS]; };
#elif defined(SHARED)
layout(set = 0, binding = 1) readonly buffer Source { uvec4 source[]; };
const uint SHARED_VECTORS = 1024u;
shared uvec4 data[SHARED_VECTORS];
#else
layout(set = 0, binding = 1) readonly buffer Data { uvec4 data[]; };
#endif
uvec4 load(Place at) { return data[at]; }
#endif

void main() {
    uint size = gl_WorkGroupSize.x, lane = gl_LocalInvocationID.x & lane_mask;
#if defined(SHARED)
    for (uint i = gl_LocalInvocationID.x; i < SHARED_VECTORS; i += size) data[i] = source[i];
    barrier();
#endif
    uvec4 sum = uvec4(0u);
    uint random = (gl_WorkGroupID.x + 1u) * 0x9E3779B9u;
    random = (random ^ random >> 15) * 0x85EBCA6Bu;
    [[dont_unroll]] for (uint i = 0u; i < iterations; i++) {
        uint tile = (done + i) * gl_NumWorkGroups.x + gl_WorkGroupID.x, unused;
        if (!ONE_PASS) {
            random = random * 1664525u + 1013904223u;
            umulExtended(random, tiles, tile, unused);
        }
        Place corner = place_of(tile * size * LOADS);
        [[unroll]] for (uint k = 0u; k < LOADS; k++) {
            sum += MASKED ? load(corner + place_of((lane + k * size) & mask))
                          : load(corner + place_of(lane) + place_of(k * size));
        }
    }
    uint total = sum.x + sum.y + sum.z + sum.w;
    prove_for_group(total == iterations * LOADS * vector_sum, total);
}
