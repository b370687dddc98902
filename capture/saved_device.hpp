#pragma once

#include <lockstep/capture/other_memory.hpp>

namespace lockstep::capture {

/// For whoever saves or restores a running program's memory, in which its other streams may be at work.
void wait_for_all_streams();

/// A running program's memory, saved so that some of its steps can be run more than once. Each call waits for
/// the whole GPU.
///
/// That is all the memory that the GPU can reach, by CUPTI's checkpoint, unless there is no room or another
/// thread might write to it meanwhile. Then it is the `named` memory, and the allocations that `steps` point
/// into.
class SavedDevice {
 public:
  /// Throws `NotSupported` if that would leave out memory of the host's that the steps use.
  SavedDevice(std::span<const Step> steps, const std::vector<Range>& named);

  [[nodiscard]] bool is_whole() const { return restore_whole_ != nullptr; }
  void restore() const;

 private:
  std::function<void()> restore_whole_;
  Snapshot named_;
  std::optional<OtherMemory> others_;
};

}  // namespace lockstep::capture
