// What every CUDA program has in some form. Nothing here belongs to Lockstep.
#pragma once

#include <stdexcept>
#include <string>
#include <type_traits>
#include <vector>

#include <cuda_runtime.h>

/// Throws unless a call of CUDA, or of one of its libraries, has succeeded. They all return 0 for success.
template <class Status>
void check(Status status, const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
  if (status == Status{}) return;
  std::string reason = "a CUDA library returned status " + std::to_string(status);
  if constexpr (std::is_same_v<Status, cudaError_t>) reason = cudaGetErrorString(status);
  throw std::runtime_error(std::string(file) + ':' + std::to_string(line) + ": " + reason);
}

inline bool has_gpu() {
  int count = 0;
  return cudaGetDeviceCount(&count) == cudaSuccess && count > 0;
}

/// A copy in new device memory, which any stream may use at once.
template <class T>
T* to_device(const std::vector<T>& values) {
  T* copy = nullptr;
  check(cudaMalloc(&copy, values.size() * sizeof(T)));
  check(cudaMemcpy(copy, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice));
  check(cudaStreamSynchronize(nullptr));  // a copy from pageable memory may still be under way
  return copy;
}

template <class T>
T* device_zeros(std::size_t count) {
  return to_device(std::vector<T>(count));
}
