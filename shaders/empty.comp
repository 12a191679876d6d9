#version 450
#extension GL_GOOGLE_include_directive : require
// The least that a dispatch can do and still show that it ran.
#include "proof.glsl"
layout(local_size_x = 1) in;

void main() {
    prove(1u);
}
