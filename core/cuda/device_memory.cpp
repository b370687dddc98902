#include <fmt/format.h>

#include <lockstep/core/cuda/check.hpp>
#include <lockstep/core/cuda/device_memory.hpp>
#include <lockstep/core/error.hpp>

// These functions use the calling thread's own stream, because the legacy default stream would break a
// capture on another thread.
namespace lockstep::device_memory {

std::byte* allocate(std::size_t bytes) {
  void* data = nullptr;
  const cudaError_t status = cudaMalloc(&data, bytes);
  if (status == cudaErrorMemoryAllocation) {
    cuda::discard(status);
    throw EnvironmentError(
        fmt::format("out of device memory: {} bytes were requested and {} are free; use a smaller case, or "
                    "free memory on the GPU",
                    bytes, free_bytes()));
  }
  if (status != cudaSuccess) cuda::fail(status, "cudaMalloc", __FILE__, __LINE__);
  return static_cast<std::byte*>(data);
}

// cudaFree waits for the work that is queued, so a plan may be dropped as soon as it is submitted.
void release(std::byte* data) { cuda::discard(cudaFree(data)); }

void fill(std::byte* data, unsigned char value, std::size_t bytes) {
  LOCKSTEP_CUDA_CHECK(cudaMemsetAsync(data, value, bytes, cudaStreamPerThread));
  LOCKSTEP_CUDA_CHECK(cudaStreamSynchronize(cudaStreamPerThread));
}

void copy(std::byte* to, const std::byte* from, std::size_t bytes) {
  LOCKSTEP_CUDA_CHECK(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, cudaStreamPerThread));
  LOCKSTEP_CUDA_CHECK(cudaStreamSynchronize(cudaStreamPerThread));
}

void upload(std::byte* data, std::span<const std::byte> contents) {
  copy(data, contents.data(), contents.size());
}

void download(const std::byte* data, std::span<std::byte> to) { copy(to.data(), data, to.size()); }

std::size_t free_bytes() {
  std::size_t free = 0;
  std::size_t total = 0;
  LOCKSTEP_CUDA_CHECK(cudaMemGetInfo(&free, &total));
  return free;
}

}  // namespace lockstep::device_memory
