#version 450
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_control_flow_attributes : require
#extension GL_ARB_shader_clock : require
// Counts the shader clock's ticks over a chain of FMAs, so that timestamps can give its rate.
#include "proof.glsl"
layout(local_size_x = 1) in;
layout(set = 0, binding = 1) writeonly buffer Ticks { uint ticks; };
layout(push_constant) uniform Push { uint iterations, done; float one, step; };

void main() {
    float value = 0.0;
    uint total = 0u, last = clock2x32ARB().x;
    [[dont_unroll]] for (uint i = 0u; i < iterations; i++) {
        [[unroll]] for (uint r = 0u; r < 128u; r++) value = fma(value, one, step);
        uint now = clock2x32ARB().x;
        total += (now - last) & 0xFFFFFu;  // some counters have only 20 bits
        last = now;
    }
    ticks = total;
    prove(uint(value));
}
