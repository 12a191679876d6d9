#version 450
// Valid under any layout, so that the fuzzer may change a pipeline's bindings freely.
layout(local_size_x = 1) in;
void main() {}
