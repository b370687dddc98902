#include <lockstep/tests/ptx/kernels.hpp>

namespace lockstep::test::readable {
namespace {

constexpr int threads = 64;

int blocks_for(int count) { return (count + threads - 1) / threads; }

__device__ int thread_index() { return static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x); }

__device__ void relax_point(float* u, int count, bool red_black) {
  __shared__ float tile[threads + 2];
  const int k = thread_index(), own = static_cast<int>(threadIdx.x) + 2;
  tile[own] = k < count ? u[k] : 0;
  if (own < 4) tile[own - 2] = k >= 2 ? u[k - 2] : 0;
  __syncthreads();
  if (k < count && (!red_black || k % 2 == 0)) u[k] = (tile[own] + tile[own - 1]) / 2 + 1;
}

}  // namespace

__global__ void moved(Move m) {
  const int k = thread_index();
  if (k >= m.count) return;
  float* to = m.to + k * m.to_stride;
  *to = m.weight * m.from[k * m.from_stride] + (m.keep != 0 ? *to / 4 : 0) + m.offset;
}

__global__ void relaxed(float* u, int count, bool red_black) { relax_point(u, count, red_black); }

__global__ void relaxed_and_logged(float* u, int count, bool red_black, Log log) {
  relax_point(u, count, red_black);
  const int k = thread_index();
  if (k < count) log.values[static_cast<int>(log.places[k])] = u[k];
  if (k == 0) atomicAdd(log.launches, 1.0F);
}

__global__ void pinned_ends(float* u, int count) { u[threadIdx.x * (count - 1)] = 1; }

__global__ void published(const float* from, int stride, float* to) {
  if (threadIdx.x == 0) *to = from[blockIdx.x * stride];
}

__global__ void gathered(const float* from, const int* where, float* to, int count) {
  if (const int k = thread_index(); k < count) to[k] = from[where[k]];
}

void move(cudaStream_t stream, const Move& move) {
  moved<<<blocks_for(move.count), threads, 0, stream>>>(move);
}

void relax(cudaStream_t stream, float* u, int count, bool red_black) {
  relaxed<<<blocks_for(count), threads, 0, stream>>>(u, count, red_black);
}

void relax(cudaStream_t stream, float* u, int count, bool red_black, const Log& log) {
  relaxed_and_logged<<<blocks_for(count), threads, 0, stream>>>(u, count, red_black, log);
}

void pin_ends(cudaStream_t stream, float* u, int count) { pinned_ends<<<1, 2, 0, stream>>>(u, count); }

void publish(cudaStream_t stream, const float* from, int stride, float* to) {
  published<<<2, threads, 0, stream>>>(from, stride, to);
}

void gather(cudaStream_t stream, const float* from, const int* where, float* to, int count) {
  gathered<<<blocks_for(count), threads, 0, stream>>>(from, where, to, count);
}

}  // namespace lockstep::test::readable
