// Times kernels, fails if one set `wrong_results`, and prints figures as the members of a JSON object.
#pragma once
#include <cuda_runtime.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <vector>

constexpr float TARGET_MS = 6;  // as long as vkbench's final dispatches

__device__ unsigned wrong_results;

static void check(cudaError_t status) {
    if (status == cudaSuccess) return;
    std::fprintf(stderr, "%s\n", cudaGetErrorString(status));
    std::exit(1);
}

struct Candidate {
    std::function<void()> launch;
    double work;
};

// Launches are queued behind one another, so that none is timed while it waits for the host.
static float median_ms(const std::function<void()> &launch, int samples) {
    std::vector<cudaEvent_t> marks(samples + 1);
    for (auto &mark : marks) check(cudaEventCreate(&mark));
    for (auto mark : marks) launch(), check(cudaEventRecord(mark));
    check(cudaDeviceSynchronize());
    check(cudaGetLastError());
    std::vector<float> times(samples);
    for (int i = 0; i < samples; i++) check(cudaEventElapsedTime(&times[i], marks[i], marks[i + 1]));
    for (auto mark : marks) check(cudaEventDestroy(mark));
    std::sort(times.begin(), times.end());
    return times[samples / 2];
}

static Candidate calibrated(std::function<void(int)> launch, double work_per_iteration) {
    int iterations = 1;
    float ms;
    while ((ms = median_ms([&] { launch(iterations); }, 1)) < TARGET_MS / 8) iterations *= 4;
    iterations = std::max(1, int(iterations * TARGET_MS / ms));
    return {[=] { launch(iterations); }, work_per_iteration * iterations};
}

static double peak(const char *name, const std::vector<Candidate> &candidates) {
    const Candidate *best = nullptr;
    double fastest = 0;
    for (const auto &each : candidates) {
        const double rate = each.work / median_ms(each.launch, 5);
        if (rate > fastest) fastest = rate, best = &each;
    }
    const double rate = best->work / median_ms(best->launch, 15) / 1e6;
    unsigned wrong;
    check(cudaMemcpyFromSymbol(&wrong, wrong_results, sizeof wrong));
    if (wrong) std::fprintf(stderr, "a kernel for %s gave a wrong result\n", name), std::exit(1);
    return rate;
}

static void print(const char *name, double value) { std::printf(", \"%s\": %.6g", name, value); }

static void print_peak(const char *name, const std::vector<Candidate> &candidates) {
    print(name, peak(name, candidates));
}
