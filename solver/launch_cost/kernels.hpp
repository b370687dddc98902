#pragma once

#include <lockstep/core/kernel.hpp>

namespace lockstep::launch_cost {

/// As near to empty as a kernel can be while a lost or misplaced one still shows: one thread, one addition.
struct Tick {
  static constexpr int max_threads = 1;

  const double* before;
  double* count;

  template <class Block>
  LOCKSTEP_HD void operator()(Block& /*block*/) const {
    *count = *before + 1;
  }
};

}  // namespace lockstep::launch_cost
