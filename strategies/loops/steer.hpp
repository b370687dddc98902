#pragma once

#include <lockstep/core/cuda/compat.hpp>
#include <lockstep/core/kernel.hpp>
#include <lockstep/core/stop_condition.hpp>

namespace lockstep::cuda {

/// Tells a WHILE node whether to run its body. One runs before the node, and one ends the body.
struct Steer {
  static constexpr int max_threads = 1;
  static constexpr std::int64_t count_down = -1;

  unsigned long long handle;
  std::int64_t* cycles_left;
  const std::int32_t* keep_going;  ///< may be null
  std::int64_t cycles;             ///< the cap, or `count_down`

  template <class Block>
  LOCKSTEP_HD void operator()(Block& /*block*/) const {
    *cycles_left = cycles == count_down ? *cycles_left - 1 : cycles;
#if defined(__CUDA_ARCH__) && LOCKSTEP_CONDITIONAL_NODES
    cudaGraphSetConditional(handle, *cycles_left > 0 && (keep_going == nullptr || *keep_going != 0));
#endif
  }
};

/// The same for a loop that may stop after any pass. One runs before the loop, and one ends each pass. The
/// first condition is the WHILE node's, and the others are those of an IF node for each later pass of a
/// cycle.
struct SteerUntil {
  static constexpr int max_threads = 1;
  static constexpr int most_conditions = 8;

  struct Progress {
    std::int64_t passes, max_passes, stopped;
  };

  unsigned long long conditions[most_conditions];
  Progress* progress;
  const std::byte* value;
  StopCondition::Test test;
  std::int64_t max_passes;  ///< before the loop; 0 after a pass
  int count;                ///< of the conditions

  template <class Block>
  LOCKSTEP_HD void operator()(Block& /*block*/) const {
    const Progress now = max_passes > 0
                             ? Progress{0, max_passes, 0}
                             : Progress{progress->passes + 1, progress->max_passes, test(value) ? 1 : 0};
    *progress = now;
#if defined(__CUDA_ARCH__) && LOCKSTEP_CONDITIONAL_NODES
    for (int i = 0; i < count; ++i)
      cudaGraphSetConditional(conditions[i], now.stopped == 0 && now.passes < now.max_passes);
#endif
  }
};

}  // namespace lockstep::cuda
