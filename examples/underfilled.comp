#version 450
// Sums each column of a tall table, a thread to a column: few threads, each with much to do.
// For each cell: 1 operation and 4 bytes.
layout(local_size_x = 64) in;
layout(set = 0, binding = 0) readonly buffer Table { float table[]; };
layout(set = 0, binding = 1) writeonly buffer Sums { float sums[]; };

void main() {
    uint columns = sums.length(), column = gl_GlobalInvocationID.x;
    if (column >= columns) return;
    float sum = 0.0;
    for (uint i = column; i < table.length(); i += columns) sum += table[i];
    sums[column] = sum;
}
