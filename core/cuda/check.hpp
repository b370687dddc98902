#pragma once

#include <memory>
#include <type_traits>

#include <cuda_runtime_api.h>

namespace lockstep::cuda {

/// Clears CUDA's last error and throws `DeviceError`.
[[noreturn]] void fail(cudaError_t status, const char* call, const char* file, int line);

/// For a destructor, which cannot throw. A sticky error is raised by the next checked call.
inline void discard(cudaError_t status) {
  if (status != cudaSuccess) static_cast<void>(cudaGetLastError());
}

/// The move-only owner of a CUDA handle.
template <class Handle, cudaError_t (*Destroy)(Handle)>
struct Destroyer {
  void operator()(Handle handle) const { discard(Destroy(handle)); }
};
template <class Handle, cudaError_t (*Destroy)(Handle)>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroyer<Handle, Destroy>>;

}  // namespace lockstep::cuda

#define LOCKSTEP_CUDA_CHECK(call)                                                                           \
  do {                                                                                                      \
    const cudaError_t lockstep_status = (call);                                                             \
    if (lockstep_status != cudaSuccess) ::lockstep::cuda::fail(lockstep_status, #call, __FILE__, __LINE__); \
  } while (false)
