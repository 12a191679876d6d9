// Counts the workgroups that are on the chip together. Each lingers for a fixed number of memory
// accesses and never waits for another, so nothing can hang. Waiting on memory leaves the core free
// to start every workgroup that fits.
layout(set = 0, binding = 1) buffer Residency { uint present, most, arrived; };

#define SIGN_IN_AND_OUT(accesses, zero) \
    atomicMax(most, atomicAdd(present, 1u) + 1u); \
    uint seen = 0u; \
    [[dont_unroll]] for (uint i = 0u; i < accesses; i++) { \
        seen = atomicAdd(proof[gl_GlobalInvocationID.x + (seen & zero)], zero); \
    } \
    atomicAdd(present, (seen & zero) - 1u); \
    atomicAdd(arrived, 1u);
