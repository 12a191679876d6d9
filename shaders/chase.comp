#version 450
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_control_flow_attributes : require
// variant buffer: -DBUFFER
// variant image: -DIMAGE
// variant constant: -DCONSTANT
// Follows a ring from where the last dispatch stopped: first the whole workgroup runs ahead
// through it, which leaves the caches as a long chase would, then one block's lanes go on
// with 16 dependent loads in an iteration.
#include "proof.glsl"
#include "ring.glsl"
layout(local_size_x_id = 0) in;
layout(constant_id = 1) const uint VECTORS = 1u;  // of the uniform buffer; see bounds.glsl
// For a compiler that would send the loads through the cache of another path.
layout(constant_id = 2) const bool STEERED = false;
layout(set = 0, binding = 2) buffer Cursor { uint cursor; };
layout(push_constant) uniform Push {
    uint iterations, done, warm_turns, slot_stride, zero, image_width;
    Ring ring;
};

#if defined(IMAGE)
layout(set = 0, binding = 1) uniform usampler2D links;
#define Pointer uvec2
Pointer pointer_to(uint at) { return texel_of_place(at, image_width); }
uint place_of(Pointer p) { return place_of_texel(p, image_width); }
Pointer follow_first(Pointer p) { return texelFetch(links, ivec2(p), 0).xy; }
Pointer follow_second(Pointer p) { return texelFetch(links, ivec2(p), 0).zw; }
#else
#define Pointer uint
Pointer pointer_to(uint at) { return at; }
uint place_of(Pointer p) { return p; }
#if defined(CONSTANT)
layout(set = 0, binding = 1) uniform Links { uvec4 links[VECTORS]; };
Pointer follow_first(Pointer p) { return links[p].x; }
#else
layout(set = 0, binding = 1) readonly buffer Links { uint links[]; };
layout(set = 0, binding = 1) buffer SameLinks { uint writable_links[]; };
Pointer follow_first(Pointer p) { return STEERED ? writable_links[p] : links[p]; }
#endif
#define follow_second follow_first
#endif

void main() {
    uint slot = gl_LocalInvocationID.x / ring.lanes, lane = gl_LocalInvocationID.x % ring.lanes;
    uint block = (cursor + slot * ring.stride) % ring.blocks, first_block = cursor % ring.blocks;
    uint hop = ring.hop != 0xFFFFFFFFu ? ring.hop : 0u;
    Pointer touched = Pointer(0u);
    [[dont_unroll]] for (uint turn = 0u; turn < warm_turns; turn++) {
        [[unroll]] for (uint r = 0u; r < 4u; r++) {
            uint at = place(ring, block, lane);
            touched |= follow_first(pointer_to(at));
            if (hop != 0u) touched |= follow_second(pointer_to(at + hop));
            block = advance(ring, block, slot_stride);
            first_block = advance(ring, first_block, slot_stride);
        }
    }
    Pointer p = pointer_to(place(ring, block, lane)) + (touched & zero);
#if defined(CONSTANT)
    // AMD's constant cache serves only an address that is plainly the same in every thread.
    if (STEERED) p = pointer_to(place(ring, first_block, 0u));
#elif defined(BUFFER)
    // Adreno reads a buffer through its texture cache, unless the shader may write to it.
    if (STEERED && zero != 0u) writable_links[0] = 0u;
#endif
    // Never true, but it keeps the loads of the threads that do not chase.
    if (place_of(touched) == 0xFFFFFFFFu) cursor = 0u;
    barrier();
    if (slot != 0u) return;

    [[dont_unroll]] for (uint i = 0u; i < iterations; i++) {
        [[unroll]] for (uint r = 0u; r < 8u; r++) p = follow_second(follow_first(p));
    }
    uint reached = place_of(p) / ring.pitch;
    if (lane == 0u) cursor = reached;
    prove((reached + ring.blocks - block) % ring.blocks + iterations);
}
