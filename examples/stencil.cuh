// Heat in a square plate, under a source that moves in a circle. It is plain CUDA, and stencil.cu adopts it.
#pragma once

#include <cstdint>
#include <utility>

#include "cuda_helpers.cuh"

namespace plate {

constexpr int side = 256;
constexpr int n = side * side;
constexpr double dt = 0.01;
constexpr float rate = 0.2F;  ///< diffusivity times dt over the squared spacing; stable up to 0.25

__device__ inline bool is_inner(int i) { return i > 0 && i < side - 1; }

__global__ void add_source(float* u, double time) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  const int j = blockIdx.y * blockDim.y + threadIdx.y;
  if (!is_inner(i) || !is_inner(j)) return;
  const float x = static_cast<float>(i) / side - 0.5F - 0.25F * static_cast<float>(cos(time));
  const float y = static_cast<float>(j) / side - 0.5F - 0.25F * static_cast<float>(sin(time));
  u[j * side + i] += static_cast<float>(dt) * expf(-100 * (x * x + y * y));
}

__global__ void sweep(const float* u, float* next) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  const int j = blockIdx.y * blockDim.y + threadIdx.y;
  if (!is_inner(i) || !is_inner(j)) return;
  const int at = j * side + i;
  next[at] = u[at] + rate * (u[at - 1] + u[at + 1] + u[at - side] + u[at + side] - 4 * u[at]);
}

/// The left and right edges are insulated. The other two stay at 0.
__global__ void set_edges(float* u) {
  const int j = blockIdx.x * blockDim.x + threadIdx.x;
  if (!is_inner(j)) return;
  u[j * side] = u[j * side + 1];
  u[j * side + side - 1] = u[j * side + side - 2];
}

/// Its memory lasts as long as the process.
class Stencil {
 public:
  void set_up() {
    even = device_zeros<float>(n);
    odd = device_zeros<float>(n);
    seek(0);
  }

  void step(cudaStream_t stream) {
    const dim3 threads(32, 8);
    const dim3 blocks(side / threads.x, side / threads.y);
    add_source<<<blocks, threads, 0, stream>>>(u_, static_cast<double>(steps_done_) * dt);
    sweep<<<blocks, threads, 0, stream>>>(u_, next_);
    set_edges<<<side / 64, 64, 0, stream>>>(next_);
    check(cudaGetLastError());
    std::swap(u_, next_);
    ++steps_done_;
  }

  /// Puts the host variables where they stand after so many steps.
  void seek(std::int64_t steps_done) {
    steps_done_ = steps_done;
    u_ = steps_done % 2 == 0 ? even : odd;
    next_ = steps_done % 2 == 0 ? odd : even;
  }

  float* even = nullptr;  ///< the temperature after an even number of steps
  float* odd = nullptr;

 private:
  float* u_ = nullptr;
  float* next_ = nullptr;
  std::int64_t steps_done_ = 0;
};

}  // namespace plate
