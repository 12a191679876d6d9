// The figures of docs/decisions.md that CUDA can reach, by the same experiments, under vkbench's names.
#include <cuda_bf16.h>
#include <mma.h>

#include <chrono>
#include <cmath>
#include <cstring>
#include <string>

#include "timing.cuh"

constexpr int GROUP = 128, ACCESSES = 8, WARP = 32;
constexpr size_t PASS_BYTES = size_t{1} << 30, BUS_BYTES = 32 << 20, COPY_BYTES = 4 << 20;
constexpr unsigned VECTOR_SUM = 0x2545F491;

template <bool WRITE, bool SHUFFLED, int SIZE = GROUP, int EACH = ACCESSES>
__global__ void words(unsigned *data, unsigned tiles, unsigned stride, unsigned offset, int bits) {
    unsigned wrong = 0;
#pragma unroll 1
    for (unsigned tile = blockIdx.x; tile < tiles; tile += gridDim.x) {
#pragma unroll
        for (int k = 0; k < EACH; k++) {
            unsigned number = (tile * EACH + k) * SIZE + threadIdx.x;
            if (SHUFFLED) {
                number = number * 0x9E3779B9u & (1u << bits) - 1;
                number = (number ^ number >> bits / 2) * 0x85EBCA6Bu;
            }
            const unsigned at = number * stride + offset & PASS_BYTES / 4 - 1, word = at * 0xC2B2AE35u;
            if (WRITE) data[at] = word ^ word >> 15;
            else wrong |= __ldg(data + at) ^ word ^ word >> 15;
        }
    }
    if (wrong) wrong_results = 1;
}

template <bool WRITE, int LOADS> __global__ void vectors(uint4 *data, unsigned iterations) {
    unsigned sum = 0;
#pragma unroll 1
    for (unsigned i = 0; i < iterations; i++) {
        const unsigned first = (i * gridDim.x + blockIdx.x) * blockDim.x * LOADS + threadIdx.x;
#pragma unroll
        for (int k = 0; k < LOADS; k++) {
            const unsigned at = first + k * blockDim.x;
            const unsigned x = at * 0x9E3779B9u, y = (x ^ x >> 15) * 0x85EBCA6Bu, z = y * 0xC2B2AE35u;
            if (WRITE) {
                data[at] = {x, y, z, VECTOR_SUM - x - y - z};
            } else {
                const uint4 held = __ldg(data + at);
                sum += held.x + held.y + held.z + held.w;
            }
        }
    }
    if (!WRITE && sum != iterations * LOADS * VECTOR_SUM) wrong_results = 1;
}

// Each address waits for the load before, so that just one is under way.
__global__ void dependent_loads(const uint4 *data, unsigned iterations, unsigned zero) {
    unsigned sum = 0;
#pragma unroll 1
    for (unsigned i = 0; i < iterations; i++) {
        const uint4 held = __ldg(data + (i * gridDim.x + blockIdx.x) * blockDim.x + threadIdx.x + (sum & zero));
        sum += held.x + held.y + held.z + held.w;
    }
    if (sum != iterations * VECTOR_SUM) wrong_results = 1;
}

__global__ void fma_chain(int iterations, float one) {
    float chain = 0;
#pragma unroll 1
    for (int i = 0; i < iterations; i++) {
#pragma unroll
        for (int step = 0; step < 256; step++) chain = fmaf(chain, one, one);
    }
    if (chain != 256.f * iterations) wrong_results = 1;
}

#define PATH(n)                                                                                    \
    case (n):                                                                                      \
        _Pragma("unroll") for (int i = 0; i < 16; i++) {                                           \
            a = fmaf(a, factor, (n) + 1.f), b = fmaf(b, factor, 2 * ((n) + 1.f));                  \
            c = fmaf(c, factor, -((n) + 1.f)), d = fmaf(d, factor, -2 * ((n) + 1.f));              \
        }                                                                                          \
        turns = fmaf(turns, factor, factor);                                                       \
        break;
#define PATHS_4(n) PATH(n) PATH(n + 1) PATH(n + 2) PATH(n + 3)
#define PATHS_16(n) PATHS_4(n) PATHS_4(n + 4) PATHS_4(n + 8) PATHS_4(n + 12)

__global__ void branch(int iterations, unsigned ways, float one, unsigned zero) {
    const unsigned lane = threadIdx.x;
    float a = lane & zero, b = lane + 1 & zero, c = lane + 2 & zero, d = lane + 3 & zero, turns = 0;
    const float factor = one + a;
#pragma unroll 1
    for (int turn = 0; turn < iterations; turn++) {
        switch ((lane & ways - 1) + turn & 31) { PATHS_16(0) PATHS_16(16) }
    }
    if (turns + fabsf(a + c) + fabsf(b + d) != iterations) wrong_results = 1;
}

// A is all ones and B has one row of them, so each product adds 1 to every sum.
__global__ void bf16_products(const __nv_bfloat16 *operands, int iterations, int zero) {
#if __CUDA_ARCH__ >= 800
    using namespace nvcuda::wmma;
    fragment<matrix_a, 16, 16, 16, __nv_bfloat16, row_major> a[2];
    fragment<matrix_b, 16, 16, 16, __nv_bfloat16, col_major> b[2];
    fragment<accumulator, 16, 16, 16, float> sums[4];
    for (int t = 0; t < 2; t++) {
        load_matrix_sync(a[t], operands + t * zero, 16);
        load_matrix_sync(b[t], operands + 256 + t * zero, 16);
    }
    for (int t = 0; t < 4; t++) fill_fragment(sums[t], t * zero);
#pragma unroll 1
    for (int i = 0; i < iterations; i++) {
#pragma unroll
        for (int t = 0; t < 32; t++) mma_sync(sums[t % 4], a[t % 4 / 2], b[t % 2], sums[t % 4]);
    }
    for (const auto &sum : sums) {
        for (int e = 0; e < sum.num_elements; e++) {
            if (sum.x[e] != 8.f * iterations) wrong_results = 1;
        }
    }
#endif
}

__global__ void count_link(unsigned *count) { atomicAdd(count + blockIdx.x, 1); }

template <bool WRITE, bool SHUFFLED>
static void print_words(const std::string &name, unsigned *data, unsigned stride, unsigned offset) {
    const unsigned count = PASS_BYTES / 4 / stride, tiles = count / GROUP / ACCESSES;
    const auto launch = [=] {
        words<WRITE, SHUFFLED><<<std::min(tiles, 16384u), GROUP>>>(data, tiles, stride, offset,
                                                                   __builtin_ctz(count));
    };
    print_peak((name + "_gbps").c_str(), {{launch, 4.0 * count}});
}

template <bool WRITE> static void print_patterns(unsigned *data) {
    const std::string verb = WRITE ? "_write" : "_read";
    for (unsigned stride = 1; stride <= 32; stride *= 2) {
        print_words<WRITE, false>("stride" + std::to_string(stride) + verb, data, stride, 0);
    }
    print_words<WRITE, false>("misaligned" + verb, data, 1, 1);
    for (unsigned offset = 0; WRITE && offset < 2; offset++) {
        const auto launch = [=] { words<true, false, 1024, 1><<<65536, 1024>>>(data, PASS_BYTES / 4096, 1, offset, 0); };
        print_peak(offset ? "misaligned_large_groups_write_gbps" : "large_groups_write_gbps", {{launch, PASS_BYTES}});
    }
    print_words<WRITE, true>(WRITE ? "scatter" : "gather", data, 32, 0);
}

template <bool WRITE, int LOADS>
static Candidate pass(uint4 *data, size_t bytes, unsigned groups, unsigned size) {
    const unsigned iterations = bytes / sizeof(uint4) / groups / size / LOADS;
    return {[=] { vectors<WRITE, LOADS><<<groups, size>>>(data, iterations); },
            16.0 * iterations * groups * size * LOADS};
}

static void print_memory(const std::string &kind, uint4 *data, size_t bytes) {
    const unsigned groups = std::min<size_t>(32768, bytes / sizeof(uint4) / 256 / 4);
    print_peak((kind + "_gpu_write_gbps").c_str(), {pass<true, 2>(data, bytes, groups, 256)});
    print_peak((kind + "_gpu_read_gbps").c_str(), {pass<false, 4>(data, bytes, groups, 256)});
}

static void print_host_copies(uint4 *pinned) {
    std::vector<char> ordinary(COPY_BYTES, 1);
    for (bool is_write : {false, true}) {
        std::vector<double> rates;
        for (int sample = 0; sample < 15; sample++) {
            pass<true, 2>(pinned, COPY_BYTES, 512, 256).launch();
            check(cudaDeviceSynchronize());
            const auto start = std::chrono::steady_clock::now();
            if (is_write) std::memcpy(pinned, ordinary.data(), COPY_BYTES);
            else std::memcpy(ordinary.data(), pinned, COPY_BYTES);
            const std::chrono::nanoseconds time = std::chrono::steady_clock::now() - start;
            rates.push_back(double(COPY_BYTES) / time.count());
        }
        std::sort(rates.begin(), rates.end());
        print(is_write ? "host_cached_cpu_write_gbps" : "host_cached_cpu_read_gbps", rates[7]);
    }
}

static void print_latency_hiding(uint4 *data, const cudaDeviceProp &device) {
    const unsigned cores = device.multiProcessorCount;
    std::vector<double> reads, fmas;
    for (unsigned warps = 1; warps * WARP <= unsigned(device.maxThreadsPerMultiProcessor); warps *= 2) {
        const unsigned size = WARP * (warps % 4 ? 1 : 4), groups = cores * warps * WARP / size;
        const unsigned loads = PASS_BYTES / sizeof(uint4) / groups / size;
        reads.push_back(peak("reads", {{[=] { dependent_loads<<<groups, size>>>(data, loads, 0); },
                                        16.0 * loads * groups * size}}));
        fmas.push_back(peak("FMAs", {{[=] { fma_chain<<<groups, size>>>(1000, 1); },
                                      2.0 * 256 * 1000 * groups * size}}));
    }
    print("one_warp_read_gbps", reads[0]);
    print("one_warp_fma_gflops", fmas[0]);
    const auto print_enough = [](const char *name, const std::vector<double> &rates, double best) {
        const auto first = std::find_if(rates.begin(), rates.end(), [=](double it) { return it >= 0.9 * best; });
        if (first == rates.end() || first == rates.begin()) return;
        const double fewer = 1 << (first - rates.begin() - 1);  // and twice as many are enough
        print(name, std::ceil(fewer + fewer * (0.9 * best - first[-1]) / (first[0] - first[-1])));
    };
    print_enough("read_warps_ilp1", reads, peak("reads", {pass<false, 4>(data, PASS_BYTES, 32768, 256)}));
    print_enough("fma_warps_ilp1", fmas, *std::max_element(fmas.begin(), fmas.end()));
}

// The runtime's own count, at the sizes that a Vulkan workgroup may have.
static void print_shared_capacity(const cudaDeviceProp &device) {
    size_t most = 0;
    int resident = 0;
    for (size_t bytes = 1024; bytes <= device.sharedMemPerBlock; bytes += 1024) {
        check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&resident, count_link, 64, bytes));
        most = std::max(most, resident * bytes);
    }
    print("shared_bytes_per_core", most);
    print("workgroups_at_most_shared", resident);
    check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&resident, count_link, 64, 256));
    print("workgroups_per_core", resident);
}

static void print_divergence(int groups) {
    const auto rate = [=](unsigned ways) {
        return peak("branch", {calibrated([=](int turns) { branch<<<groups, GROUP>>>(turns, ways, 1, 0); }, 1)});
    };
    const double uniform = rate(1);
    for (unsigned ways : {2, 8, 32}) {
        print(("slowdown_" + std::to_string(ways) + "_ways").c_str(), uniform / rate(ways));
    }
}

// A graph is CUDA's recorded command buffer, and each of its kernels waits for the one before.
static float chain_ms(int links, int cores, unsigned *count) {
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t chain;
    check(cudaStreamCreate(&stream));
    check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    for (int link = 0; link < links; link++) count_link<<<cores, 1, 0, stream>>>(count);
    check(cudaStreamEndCapture(stream, &graph));
    check(cudaGraphInstantiateWithFlags(&chain, graph, 0));
    return median_ms([=] { check(cudaGraphLaunch(chain, 0)); }, 9);
}

static void print_bf16(void *memory, int groups) {
    std::vector<__nv_bfloat16> operands(512);
    for (int at = 0; at < 512; at++) operands[at] = __float2bfloat16(at < 256 || at % 16 == 0);
    check(cudaMemcpy(memory, operands.data(), 1024, cudaMemcpyHostToDevice));
    const auto launch = [=](int count) {
        bf16_products<<<groups, GROUP>>>(static_cast<__nv_bfloat16 *>(memory), count, 0);
    };
    const Candidate products = calibrated(launch, 2.0 * 4096 * 32 * groups * GROUP / WARP);
    median_ms(products.launch, 150);  // this load raises the clock
    print_peak("bf16_matrix_gflops", {products});
}

int main() {
    cudaDeviceProp device;
    check(cudaGetDeviceProperties(&device, 0));
    const int full = device.multiProcessorCount * device.maxThreadsPerMultiProcessor / GROUP;
    uint4 *data, *pinned;
    check(cudaMalloc(&data, PASS_BYTES));
    check(cudaHostAlloc(&pinned, BUS_BYTES, cudaHostAllocMapped));
    unsigned *first_word = &data->x;

    median_ms([=] { fma_chain<<<full, GROUP>>>(2000, 1); }, 200);  // an idle GPU's clock rises slowly
    std::printf("{\"device\": \"%s\"", device.name);
    // In this order, the reads check what was written.
    print_patterns<true>(first_word);
    print_patterns<false>(first_word);
    print_memory("host_cached", pinned, BUS_BYTES);
    print_host_copies(pinned);
    print_memory("device", data, PASS_BYTES);
    print_latency_hiding(data, device);
    print_shared_capacity(device);
    print_divergence(full);
    const auto chain = [&](int links) { return chain_ms(links, device.multiProcessorCount, first_word); };
    print("next_barrier_dispatch_us", 1000 * (chain(1024) - chain(4)) / 1020);
    if (device.major >= 8) print_bf16(data, full);
    std::printf("}\n");
}
