#version 450
// Finds the lowest and highest proof word in each workgroup's share, and clears them.
layout(local_size_x = 128) in;
layout(set = 0, binding = 0) coherent buffer Proof { uint proof[]; };
layout(set = 0, binding = 1) coherent writeonly buffer Ranges { uvec2 ranges[][96]; };  // by slot
layout(push_constant) uniform Push { uint count; uint slot; };

shared uint lowest;
shared uint highest;

void main() {
    if (gl_LocalInvocationID.x == 0u) {
        lowest = 0xFFFFFFFFu;
        highest = 0u;
    }
    barrier();
    uint low = 0xFFFFFFFFu, high = 0u;
    for (uint i = gl_GlobalInvocationID.x; i < count; i += gl_NumWorkGroups.x * 128u) {
        uint word = proof[i];
        proof[i] = 0u;
        low = min(low, word);
        high = max(high, word);
    }
    if (low <= high) {
        atomicMin(lowest, low);
        atomicMax(highest, high);
    }
    barrier();
    if (gl_LocalInvocationID.x == 0u) ranges[slot][gl_WorkGroupID.x] = uvec2(lowest, highest);
}
