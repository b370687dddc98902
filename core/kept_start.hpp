#pragma once

#include <functional>
#include <memory>

#include <lockstep/core/strategy.hpp>

namespace lockstep {

/// The values from which an array starts. Timing starts anew for every repetition, and a large upload takes
/// longer than the timed steps and leaves the host's caches cold for them. So from the second start on, a
/// copy is kept on the GPU, if there is ample memory.
class KeptStart {
 public:
  /// Gives `range` the values that `write` gives it. Those and its place must be the same in every call.
  void put(Strategy& strategy, const Range& range, const std::function<void()>& write);

 private:
  bool has_started_ = false;
  std::shared_ptr<std::byte> copy_;
};

}  // namespace lockstep
