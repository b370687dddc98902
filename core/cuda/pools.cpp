#include <algorithm>
#include <limits>
#include <map>

#include <fmt/format.h>

#include <lockstep/core/cuda/cusolver.hpp>
#include <lockstep/core/cuda/device.hpp>
#include <lockstep/core/cuda/pools.hpp>
#include <lockstep/core/error.hpp>

namespace lockstep::cuda {

void check_solver(int status, const char* call) {
  if (status != 0) throw EnvironmentError(fmt::format("{} failed with cuSOLVER status {}", call, status));
}

#if LOCKSTEP_CUSOLVER
const Cusolver& cusolver() {
  static const Cusolver functions{{LOCKSTEP_CUSOLVER_SONAME, LOCKSTEP_CUSOLVER_FOLDER}};
  return functions;
}

SolverHandle::SolverHandle()
    : handle_(nullptr, [](cusolverDnContext* handle) { cusolver().cusolverDnDestroy(handle); }) {
  cudaMemPoolProps properties{};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location.type = cudaMemLocationTypeDevice;
  properties.location.id = current_device_index();
  cudaMemPool_t memory = nullptr;
  LOCKSTEP_CUDA_CHECK(cudaMemPoolCreate(&memory, &properties));
  memory_.reset(memory);
  std::uint64_t keep = std::numeric_limits<std::uint64_t>::max();
  LOCKSTEP_CUDA_CHECK(cudaMemPoolSetAttribute(memory, cudaMemPoolAttrReleaseThreshold, &keep));

  cusolverDnHandle_t handle = nullptr;
  check_solver(cusolver().cusolverDnCreate(&handle), "cusolverDnCreate");
  handle_.reset(handle);
#if LOCKSTEP_DETERMINISTIC_SOLVER
  check_solver(cusolver().cusolverDnSetDeterministicMode(handle, CUSOLVER_DETERMINISTIC_RESULTS),
               "cusolverDnSetDeterministicMode");
#endif
}

cusolverDnContext* SolverHandle::on(cudaStream_t stream) const {
  check_solver(cusolver().cusolverDnSetStream(handle_.get(), stream), "cusolverDnSetStream");
  return handle_.get();
}
#else
SolverHandle::SolverHandle() : handle_(nullptr, nullptr) { throw NotSupported("this build has no cuSOLVER"); }
cusolverDnContext* SolverHandle::on(cudaStream_t /*stream*/) const { return nullptr; }
#endif

AsyncMemory SolverHandle::workspace(std::size_t bytes, cudaStream_t stream) const {
  void* data = nullptr;
  LOCKSTEP_CUDA_CHECK(cudaMallocFromPoolAsync(&data, bytes, memory_.get(), stream));
  return {static_cast<std::byte*>(data), [stream](std::byte* done) { discard(cudaFreeAsync(done, stream)); }};
}

std::size_t SolverHandle::workspace_in_use() const {
  std::uint64_t bytes = 0;
  LOCKSTEP_CUDA_CHECK(cudaMemPoolGetAttribute(memory_.get(), cudaMemPoolAttrUsedMemCurrent, &bytes));
  return bytes;
}

std::shared_ptr<DevicePools> device_pools(int handles) {
  constexpr int fewest_streams = 8;
  static std::mutex mutex;
  static std::map<std::pair<int, int>, std::weak_ptr<DevicePools>> all;  // weak: none may outlive CUDA itself
  const std::lock_guard lock(mutex);
  std::weak_ptr<DevicePools>& known = all[{current_device_index(), handles}];
  std::shared_ptr<DevicePools> pools = known.lock();
  if (pools) return pools;
  pools = std::make_shared<DevicePools>(static_cast<std::size_t>(handles),
                                        static_cast<std::size_t>(std::max(handles, fewest_streams)));
  known = pools;
  return pools;
}

}  // namespace lockstep::cuda
