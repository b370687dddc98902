#pragma once

#include <functional>
#include <memory>

#include <lockstep/core/snapshot.hpp>
#include <lockstep/core/strategy.hpp>

namespace lockstep {

/// The values from which an array starts. Timing starts anew for every repetition, and a large upload takes
/// longer than the timed steps and leaves the host's caches cold for them. So from the second start on, a
/// copy is kept on the GPU, if there is ample memory.
class KeptStart {
 public:
  /// Restores the initial contents of `range`. It may keep a device copy, so `write` must always write the
  /// same bytes.
  void put(Strategy& strategy, const Range& range, const std::function<void()>& write);

 private:
  bool has_started_ = false;
  std::optional<Snapshot> copy_;
};

}  // namespace lockstep
