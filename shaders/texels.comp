#version 450
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_control_flow_attributes : require
// One pass over texels of four floats, in a buffer or in an image, which is taken in Z-order.
// A texel follows from its place and is random but for the top of each exponent, so it hardly
// compresses, every format holds it exactly, and a reader knows what it must find.
// variant buffer_rgba16f_read: -DHALF -DACCESS=readonly -DREAD
// variant buffer_rgba16f_write: -DHALF -DACCESS=writeonly
// variant buffer_rgba32f_read: -DACCESS=readonly -DREAD
// variant buffer_rgba32f_write: -DACCESS=writeonly
// variant image_rgba16f_read: -DIMAGE -DHALF -DREAD
// variant image_rgba16f_write: -DIMAGE -DHALF -DFORMAT=rgba16f
// variant image_rgba32f_read: -DIMAGE -DREAD
// variant image_rgba32f_write: -DIMAGE -DFORMAT=rgba32f
#include "morton.glsl"
layout(local_size_x_id = 0) in;
#include "group_proof.glsl"
layout(constant_id = 1) const uint ACCESSES = 8u;
layout(push_constant) uniform Push { uint iterations, done; };

#ifdef IMAGE
#define Place uvec2
#define PLACE_OF texel_at
#ifdef READ
layout(set = 0, binding = 1) uniform sampler2D data;
#else
layout(set = 0, binding = 1, FORMAT) writeonly uniform image2D data;
#endif
#define LOAD(at) texelFetch(data, ivec2(at), 0)
#define STORE(at, texel) imageStore(data, ivec2(at), texel)
#else
#define Place uint
#define PLACE_OF
#ifdef HALF
layout(set = 0, binding = 1) ACCESS buffer Data { uvec2 data[]; };
vec4 unpacked(uvec2 halves) { return vec4(unpackHalf2x16(halves.x), unpackHalf2x16(halves.y)); }
#define LOAD(at) unpacked(data[at])
#define STORE(at, texel) data[at] = uvec2(packHalf2x16(texel.xy), packHalf2x16(texel.zw))
#else
layout(set = 0, binding = 1) ACCESS buffer Data { vec4 data[]; };
#define LOAD(at) data[at]
#define STORE(at, texel) data[at] = texel
#endif
#endif

uvec4 bits_of(uint index) {
    uint word = index * 0x9E3779B9u;
    uvec4 words = (word ^ word >> 15) * uvec4(0x85EBCA6Bu, 0xC2B2AE35u, 0x27D4EB2Fu, 0x165667B1u);
#ifdef HALF
    return words & 0x83FFE000u | 0x3C000000u;
#else
    return words & 0xBFFFFFFFu | 0x20000000u;
#endif
}

void main() {
    uint size = gl_WorkGroupSize.x, lane = gl_LocalInvocationID.x, turns = 0u;
    uvec4 wrong = uvec4(0u);
    [[dont_unroll]] for (; turns < iterations; turns++) {
        uint first = ((done + turns) * gl_NumWorkGroups.x + gl_WorkGroupID.x) * ACCESSES * size;
        Place corner = PLACE_OF(first) + PLACE_OF(lane);
        [[unroll]] for (uint k = 0u; k < ACCESSES; k++) {
            Place at = corner + PLACE_OF(k * size);
            uvec4 bits = bits_of(first + lane + k * size);
#ifdef READ
            wrong |= floatBitsToUint(LOAD(at)) ^ bits;
#else
            vec4 texel = uintBitsToFloat(bits);
            STORE(at, texel);
#endif
        }
    }
    prove_for_group(wrong == uvec4(0u), turns);
}
