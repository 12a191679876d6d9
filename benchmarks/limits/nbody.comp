#version 450
// Each body's potential in the field of all, from tiles in shared memory.
layout(local_size_x = 256) in;
layout(binding = 0) readonly buffer Bodies { vec4 bodies[]; };  // the mass is in w
layout(binding = 1) writeonly buffer Potentials { float potentials[]; };
layout(push_constant) uniform Push { uint count; };

shared vec4 tile[256];

void main() {
    vec2 place = bodies[gl_GlobalInvocationID.x].xy;
    float potential = 0.0;
    for (uint first = 0u; first < count; first += 256u) {
        tile[gl_LocalInvocationID.x] = bodies[first + gl_LocalInvocationID.x];
        barrier();
        for (uint i = 0u; i < 256u; i++) {
            vec4 other = tile[i];
            vec2 apart = other.xy - place;
            potential += other.w * inversesqrt(dot(apart, apart) + 1e-4);
        }
        barrier();
    }
    potentials[gl_GlobalInvocationID.x] = potential;
}
