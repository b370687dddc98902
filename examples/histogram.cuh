// A weighted histogram of random samples, one batch a step. It is plain CUDA, and histogram.cu adopts it.
#pragma once

#include <cstdint>

#include "cuda_helpers.cuh"

namespace sampling {

constexpr int bins = 256;
constexpr int samples = 65'536;  ///< in a batch
/// How far two orders of summation can differ, relatively: a bin gets at most about 600 positive weights, and
/// each addition rounds by at most 2^-24.
constexpr double rounding = 1e-4;

/// SplitMix64.
__device__ inline std::uint64_t random_bits(std::uint64_t index) {
  std::uint64_t z = (index + 1) * 0x9e3779b97f4a7c15;
  z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
  z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
  return z ^ (z >> 31);
}

/// A sample is the mean of two uniform numbers. The order of the additions differs from run to run.
__global__ void fill_bins(const std::uint64_t* batches, float* latest) {
  const std::uint64_t bits = random_bits(*batches * samples + blockIdx.x * blockDim.x + threadIdx.x);
  const std::uint64_t bin = ((bits & 0xffff) + (bits >> 16 & 0xffff)) * bins >> 17;
  const float weight = 0.5F + static_cast<float>(bits >> 40) * 0x1p-24F;
  atomicAdd(&latest[bin], weight);
}

__global__ void add_batch(const float* latest, double* totals, std::uint64_t* batches) {
  totals[threadIdx.x] += latest[threadIdx.x];
  if (threadIdx.x == 0) ++*batches;
}

/// Its memory lasts as long as the process.
struct Histogram {
  void set_up() {
    latest = device_zeros<float>(bins);
    totals = device_zeros<double>(bins);
    batches = device_zeros<std::uint64_t>(1);
  }

  void step(cudaStream_t stream) {
    check(cudaMemsetAsync(latest, 0, bins * sizeof(float), stream));
    fill_bins<<<samples / 256, 256, 0, stream>>>(batches, latest);
    add_batch<<<1, bins, 0, stream>>>(latest, totals, batches);
    check(cudaGetLastError());
  }

  float* latest = nullptr;           ///< the bins of one batch
  double* totals = nullptr;          ///< and of all so far
  std::uint64_t* batches = nullptr;  ///< one value: how many those are
};

}  // namespace sampling
