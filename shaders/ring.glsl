// The layout of a pointer-chase ring, as vkbench/kernels/ring.py describes it.
// Places count in words for a storage buffer, vectors for a uniform one, texels for an image.
#include "morton.glsl"
struct Ring { uint blocks, stride, pitch, lanes, lane_pitch, hop; };

uint place(Ring ring, uint block, uint lane) { return block * ring.pitch + lane * ring.lane_pitch; }

uint advance(Ring ring, uint block, uint by) {
    block += by;
    return block >= ring.blocks ? block - ring.blocks : block;
}
