// vkbench's peaks again, in CUDA: the best of several shapes for each, checked, printed as JSON.
// Rates are in GFLOP/s, GOP/s and GB/s. An FMA is two operations; a copy moves each byte twice.
#include <cuda_fp16.h>

#include "timing.cuh"

constexpr int GROUP = 256;
constexpr int LOADS = 8;                     // of 16 B, for each thread in a tile that is reread
constexpr int NEAR_VECTORS = GROUP * LOADS;  // 32 KiB, which any L1 holds
constexpr unsigned VECTOR_SUM = 0x2545F491;  // of the four words in each vector of the data
constexpr size_t PASS_BYTES = size_t{2} << 30;

__device__ float mad(float x, float a, float b) { return fmaf(x, a, b); }
__device__ double mad(double x, double a, double b) { return fma(x, a, b); }
__device__ half2 mad(half2 x, half2 a, half2 b) { return __hfma2(x, a, b); }
__device__ unsigned mad(unsigned x, unsigned a, unsigned b) { return x * a + b; }

// The halves of a pair must seem to differ: one number used for both runs at half the rate.
template <typename T> __device__ T number(int value, int zero) { return T(value + zero); }
template <> __device__ half2 number(int value, int zero) {
    return __floats2half2_rn(value + zero, value - zero);
}

// Each step adds one, and an iteration's last takes them all back, so that fp16 stays exact.
template <typename T, int CHAINS, int STEPS> __global__ void chains(int iterations, int zero) {
    const T one = number<T>(1, zero), back = number<T>(1 - STEPS, zero);
    T chain[CHAINS];
    for (int c = 0; c < CHAINS; c++) chain[c] = number<T>(c, threadIdx.x & zero);
#pragma unroll 1
    for (int i = 0; i < iterations; i++) {
#pragma unroll
        for (int s = 0; s < STEPS; s++) {
#pragma unroll
            for (int c = 0; c < CHAINS; c++) chain[c] = mad(chain[c], one, s < STEPS - 1 ? one : back);
        }
    }
    for (int c = 0; c < CHAINS; c++) {
        if (!(chain[c] == number<T>(c, 0))) wrong_results = 1;
    }
}

__device__ uint4 random_vector(unsigned index) {
    const unsigned x = index * 0x9E3779B9u, y = (x ^ x >> 15) * 0x85EBCA6Bu, z = y * 0xC2B2AE35u;
    return {x, y, z, VECTOR_SUM - x - y - z};
}

__device__ unsigned total(uint4 vector) { return vector.x + vector.y + vector.z + vector.w; }

enum Pass { READ, WRITE, COPY };

// One pass over the data: workgroups take its tiles in turn. STREAMING loads are evicted first.
template <Pass PASS, int VECTORS, bool STREAMING>
__global__ void stream(uint4 *__restrict__ target, const uint4 *__restrict__ source, unsigned tiles) {
    unsigned sum = 0, expected = 0;
    for (unsigned tile = blockIdx.x; tile < tiles; tile += gridDim.x) {
        const unsigned first = tile * GROUP * VECTORS + threadIdx.x;
        uint4 held[VECTORS];
        for (int k = 0; k < VECTORS; k++) {
            const unsigned at = first + k * GROUP;
            held[k] = PASS == WRITE ? random_vector(at) : STREAMING ? __ldcs(source + at) : source[at];
        }
        for (int k = 0; k < VECTORS; k++) {
            if (PASS == READ) sum += total(held[k]), expected += VECTOR_SUM;
            else target[first + k * GROUP] = held[k];
        }
    }
    if (sum != expected) wrong_results = 1;
}

// Rereads one tile from L1 or shared memory. Its address depends on `zero`, so it is not kept.
template <bool SHARED, int LAPS> __global__ void reread(const uint4 *data, int iterations, int zero) {
    constexpr int VECTORS = SHARED ? LOADS / 2 : LOADS;  // half leaves room for a full core
    __shared__ uint4 near[SHARED ? GROUP * VECTORS : 1];
    if (SHARED) {
        for (int k = 0; k < VECTORS; k++) near[threadIdx.x + k * GROUP] = data[threadIdx.x + k * GROUP];
        __syncthreads();
    }
    unsigned sum = 0, at = threadIdx.x;
#pragma unroll 1
    for (int i = 0; i < iterations; i++) {
#pragma unroll
        for (int lap = 0; lap < LAPS; lap++, at += zero) {
            const uint4 *tile = (SHARED ? near : data) + at;
#pragma unroll
            for (int k = 0; k < VECTORS; k++) sum += total(tile[k * GROUP]);
        }
    }
    if (sum != unsigned(iterations) * LAPS * VECTORS * VECTOR_SUM) wrong_results = 1;
}

template <typename T, int CHAINS, int STEPS> static Candidate chains_of(int groups, int width) {
    return calibrated([=](int count) { chains<T, CHAINS, STEPS><<<groups, GROUP>>>(count, 0); },
                      2.0 * groups * GROUP * CHAINS * STEPS * width);
}

template <typename T> static std::vector<Candidate> arithmetic(int groups, int width = 1) {
    return {chains_of<T, 2, 256>(groups, width), chains_of<T, 4, 64>(groups, width),
            chains_of<T, 4, 256>(groups, width), chains_of<T, 8, 64>(groups, width),
            chains_of<T, 8, 128>(groups, width)};
}

template <Pass PASS, int VECTORS>
static void add_passes(std::vector<Candidate> &into, uint4 *data, size_t bytes, unsigned full) {
    const unsigned tiles = bytes / (PASS == COPY ? 2 : 1) / sizeof(uint4) / GROUP / VECTORS;
    uint4 *target = PASS == COPY ? data + bytes / 2 / sizeof(uint4) : data;
    for (unsigned groups : {full, 4 * full, 16 * full, tiles}) {
        for (auto kernel : {stream<PASS, VECTORS, false>, stream<PASS, VECTORS, true>}) {
            into.push_back({[=] { kernel<<<groups, GROUP>>>(target, data, tiles); }, double(bytes)});
        }
    }
}

template <Pass PASS> static std::vector<Candidate> passes(uint4 *data, size_t bytes, int full) {
    std::vector<Candidate> all;
    add_passes<PASS, 1>(all, data, bytes, full);
    add_passes<PASS, 2>(all, data, bytes, full);
    add_passes<PASS, 4>(all, data, bytes, full);
    add_passes<PASS, 8>(all, data, bytes, full);
    return all;
}

template <bool SHARED, int LAPS> static Candidate rereads(const uint4 *data, int groups) {
    return calibrated([=](int count) { reread<SHARED, LAPS><<<groups, GROUP>>>(data, count, 0); },
                      16.0 * groups * NEAR_VECTORS / (SHARED ? 2 : 1) * LAPS);
}

int main() {
    cudaDeviceProp device;
    check(cudaGetDeviceProperties(&device, 0));
    const int full = device.multiProcessorCount * device.maxThreadsPerMultiProcessor / GROUP;
    size_t bytes = PASS_BYTES, free_bytes, all_bytes;
    check(cudaMemGetInfo(&free_bytes, &all_bytes));
    while (bytes > free_bytes / 2) bytes /= 2;
    uint4 *data;
    check(cudaMalloc(&data, bytes));

    median_ms(chains_of<float, 8, 128>(full, 1).launch, 200);  // an idle GPU's clock rises slowly
    std::printf("{\"device\": \"%s\"", device.name);
    print_peak("fp32", arithmetic<float>(full));
    print_peak("fp16", arithmetic<half2>(full, 2));
    print_peak("fp64", arithmetic<double>(full));
    print_peak("int32", arithmetic<unsigned>(full));
    // In this order, the reads check what was written and copied.
    print_peak("DRAM write", passes<WRITE>(data, bytes, full));
    check(cudaMemset(data + bytes / 2 / sizeof(uint4), 0, bytes / 2));
    print_peak("DRAM copy", passes<COPY>(data, bytes, full));
    print_peak("DRAM read", passes<READ>(data, bytes, full));
    print_peak("L1 read", {rereads<false, 1>(data, full), rereads<false, 2>(data, full),
                           rereads<false, 4>(data, full / 2)});
    print_peak("shared read", {rereads<true, 2>(data, full), rereads<true, 4>(data, full),
                               rereads<true, 8>(data, full / 2)});
    std::printf("}\n");
}
