// Stands in for another program on the GPU: `neighbour MIB PAUSE_US` rewrites a buffer, pauses,
// and repeats until it is ended. It prints one line once it is at work.
#include <cstdio>
#include <cstdlib>
#include <unistd.h>

__global__ void rewrite(uint4* vectors, size_t count) {
    size_t threads = size_t(gridDim.x) * blockDim.x;
    for (size_t at = blockIdx.x * blockDim.x + threadIdx.x; at < count; at += threads) {
        vectors[at].x++;
    }
}

int main(int count, char** words) {
    if (count != 3) return 2;
    size_t size_bytes = std::strtoull(words[1], nullptr, 10) << 20;
    uint4* vectors = nullptr;
    int cores = 0;
    cudaDeviceGetAttribute(&cores, cudaDevAttrMultiProcessorCount, 0);
    cudaError_t status = cudaMalloc(&vectors, size_bytes);
    for (bool first = true; status == cudaSuccess; first = false) {
        rewrite<<<8 * cores, 256>>>(vectors, size_bytes / sizeof(uint4));
        status = cudaGetLastError();
        if (status == cudaSuccess) status = cudaDeviceSynchronize();
        if (first && status == cudaSuccess) {
            std::puts("working");
            std::fflush(stdout);
        }
        usleep(std::atoi(words[2]));
    }
    std::fprintf(stderr, "%s\n", cudaGetErrorString(status));
    return 1;
}
