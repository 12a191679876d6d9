#version 450
// Uncoalesced loads: one field of each record is copied out.
layout(local_size_x = 256) in;
struct Record { float field, rest[7]; };
layout(binding = 0) readonly buffer Records { Record records[]; };
layout(binding = 1) writeonly buffer Fields { float fields[]; };

void main() {
    fields[gl_GlobalInvocationID.x] = records[gl_GlobalInvocationID.x].field;
}
