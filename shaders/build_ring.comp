#version 450
#extension GL_GOOGLE_include_directive : require
// Links blocks [first, end) of a ring. An image's ring is written as rows, to be uploaded.
#include "ring.glsl"
layout(local_size_x = 128) in;
layout(set = 0, binding = 0) writeonly buffer Words { uint words[]; };
layout(set = 0, binding = 1) writeonly buffer Cursor { uint cursor; };
layout(push_constant) uniform Push { uint first, end, place_words, image_width; Ring ring; };

void link_texel(uint from, uint first_of_pair, uint second_of_pair) {
    uvec2 texel = texel_of_place(from, image_width);
    uvec4 links = uvec4(texel_of_place(first_of_pair, image_width),
                        texel_of_place(second_of_pair, image_width));
    for (uint c = 0u; c < 4u; c++) words[(texel.y * image_width + texel.x) * 4u + c] = links[c];
}

void main() {
    if (gl_GlobalInvocationID.x == 0u) cursor = 0u;
    uint threads = gl_NumWorkGroups.x * 128u;
    for (uint i = first * ring.lanes + gl_GlobalInvocationID.x; i < end * ring.lanes; i += threads) {
        uint block = i / ring.lanes, lane = i % ring.lanes;
        uint here = place(ring, block, lane);
        uint next = place(ring, advance(ring, block, ring.stride), lane);
        bool paired = ring.hop != 0xFFFFFFFFu;
        uint second = paired ? here + ring.hop : next;
        if (image_width != 0u) {
            link_texel(here, second, next);
            if (paired) link_texel(second, second, next);
        } else {
            words[here * place_words] = second;
            if (paired) words[second * place_words] = next;
        }
    }
}
