// The cuSOLVER handles, streams and workspace memory of a device.
#pragma once

#include <lockstep/core/cuda/pool.hpp>
#include <lockstep/core/cuda/stream.hpp>

struct cusolverDnContext;

namespace lockstep::cuda {

/// Memory that is allocated and freed in the order of a stream.
using AsyncMemory = std::unique_ptr<std::byte, std::function<void(std::byte*)>>;

class SolverHandle {
 public:
  /// Throws `NotSupported` in a build without cuSOLVER.
  SolverHandle();

  /// The cusolverDnHandle_t, set to queue its work on `stream`.
  [[nodiscard]] cusolverDnContext* on(cudaStream_t stream) const;
  /// From cudaMallocAsync, out of a pool that keeps what was freed for the handle's next call.
  [[nodiscard]] AsyncMemory workspace(std::size_t bytes, cudaStream_t stream) const;
  [[nodiscard]] std::size_t workspace_in_use() const;

 private:
  Owned<cudaMemPool_t, cudaMemPoolDestroy> memory_;
  std::unique_ptr<cusolverDnContext, void (*)(cusolverDnContext*)> handle_;
};

using DevicePools = WorkPools<SolverHandle, Stream>;

/// Those of the current device with room for `handles`, which all who ask for that number share.
std::shared_ptr<DevicePools> device_pools(int handles);

/// Throws `EnvironmentError` for a cusolverStatus_t that is not a success.
void check_solver(int status, const char* call);

}  // namespace lockstep::cuda
