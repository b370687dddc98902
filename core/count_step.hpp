#pragma once

#include <lockstep/core/plan.hpp>

namespace lockstep {

struct CountStep {
  std::int64_t* steps_done;

  LOCKSTEP_HD void operator()(std::int64_t /*point*/) const { ++*steps_done; }
};

/// Adds 1 to the first element.
inline Op count_step(const Array<std::int64_t>& steps_done) {
  return {
      "count the step", point_kernel(CountStep{steps_done.data()}, 1), {}, {steps_done.range(0, 1).own()}};
}

}  // namespace lockstep
