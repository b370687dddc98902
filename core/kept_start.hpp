#pragma once

#include <functional>
#include <memory>

#include <lockstep/core/strategy.hpp>

namespace lockstep {

/// The values from which one array of a run starts. Timing restarts a run before every repetition, and a
/// large upload takes longer than the timed steps and leaves the host's caches cold for them. So a run that
/// restarts keeps a copy on the GPU, if there is ample memory. A run that only starts keeps none.
class KeptStart {
 public:
  /// Gives `range` the values that `write` gives it. Both must be the same in every call.
  void put(Strategy& strategy, const Range& range, const std::function<void()>& write);

 private:
  bool has_started_ = false;
  std::shared_ptr<std::byte> copy_;
};

}  // namespace lockstep
