#pragma once

#include <lockstep/core/cuda/check.hpp>

namespace lockstep::cuda {

/// Page-locked host memory, which a stream can copy to and from without the host.
template <class T>
std::shared_ptr<T> pinned(std::size_t count) {
  void* data = nullptr;
  LOCKSTEP_CUDA_CHECK(cudaMallocHost(&data, sizeof(T) * count));
  return {static_cast<T*>(data), [](T* held) { discard(cudaFreeHost(held)); }};
}

}  // namespace lockstep::cuda
