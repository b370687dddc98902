#pragma once

#include <lockstep/core/cuda/compat.hpp>
#include <lockstep/core/kernel.hpp>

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

}  // namespace lockstep::cuda
