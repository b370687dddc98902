#pragma once

#include <lockstep/core/kernel.hpp>

namespace lockstep {

/// Does nothing: it shows whether the build has code for a GPU, and what a launch costs.
struct EmptyKernel {
  static constexpr int max_threads = 32;

  template <class Block>
  LOCKSTEP_HD void operator()(Block& /*block*/) const {}
};

}  // namespace lockstep
