#include <algorithm>

#include <lockstep/capture/host_sources.hpp>
#include <lockstep/capture/saved_device.hpp>
#include <lockstep/core/cuda/check.hpp>
#include <lockstep/core/cuda/driver.hpp>
#include <lockstep/core/error.hpp>
#include <lockstep/core/support/threads.hpp>

#if LOCKSTEP_CUPTI
#include <cupti_checkpoint.h>
#endif

namespace lockstep::capture {
namespace {

#if LOCKSTEP_CUPTI
using NV::Cupti::Checkpoint::CUpti_Checkpoint;

/// Returns what restores it, or null.
std::function<void()> save_whole_device() try {
  std::size_t free = 0, total = 0;
  LOCKSTEP_CUDA_CHECK(cudaMemGetInfo(&free, &total));
  if (2 * free < total || has_other_threads()) return nullptr;
  static const SharedLibrary library("libcheckpoint.so", LOCKSTEP_CUPTI_FOLDER);
  const auto call = [](const char* name, CUpti_Checkpoint* checkpoint) {
    return library.function<CUptiResult(CUpti_Checkpoint*)>(name)(checkpoint) == CUPTI_SUCCESS;
  };
  auto checkpoint = std::make_unique<CUpti_Checkpoint>(
      CUpti_Checkpoint{CUpti_Checkpoint_STRUCT_SIZE, cuda::current_context()});
  bool is_saved = false;
  not_the_programs([&] { is_saved = call("cuptiCheckpointSave", checkpoint.get()); });
  if (!is_saved) return nullptr;
  const std::shared_ptr<CUpti_Checkpoint> saved(checkpoint.release(), [call](CUpti_Checkpoint* own) {
    call("cuptiCheckpointFree", std::unique_ptr<CUpti_Checkpoint>(own).get());
  });
  return [call, saved] {
    if (!call("cuptiCheckpointRestore", saved.get()))
      throw DeviceError("CUPTI could not restore the GPU's memory");
  };
} catch (const EnvironmentError&) {
  return nullptr;
}
#else
std::function<void()> save_whole_device() { return nullptr; }
#endif

}  // namespace

void wait_for_all_streams() { LOCKSTEP_CUDA_CHECK(cudaDeviceSynchronize()); }

SavedDevice::SavedDevice(std::span<const Step> steps, const std::vector<Range>& named) {
  wait_for_all_streams();
  restore_whole_ = save_whole_device();
  if (restore_whole_) return;
  if (std::ranges::any_of(steps, reads_host_memory))
    throw NotSupported(
        "its steps use page-locked or managed memory, which cannot be restored while other threads run or "
        "half of the GPU is full");
  named_ = Snapshot(named);
  others_.emplace(steps, named);
}

void SavedDevice::restore() const {
  wait_for_all_streams();
  if (restore_whole_) return restore_whole_();
  others_->restore();
  named_.restore();
}

}  // namespace lockstep::capture
