// velocity_verlet begins a step with the acceleration that it computed at the end of the one before. The step
// that is recorded is the first, which computes it afresh, and that differs if the force depends on the
// velocity.
#pragma once

#include <cstdint>

#include <lockstep/core/portable.hpp>

namespace lockstep::odeint {

/// `kept` has one more element than the acceleration, which is 0 until a step has ended.
struct KeepAcceleration {
  const double* acceleration;
  double* kept;
  std::int64_t size;

  LOCKSTEP_HD void operator()(std::int64_t i) const { kept[i] = i < size ? acceleration[i] : 1; }
};

struct RestoreAcceleration {
  double* acceleration;
  const double* kept;
  std::int64_t size;

  LOCKSTEP_HD void operator()(std::int64_t i) const {
    if (kept[size] != 0) acceleration[i] = kept[i];
  }
};

}  // namespace lockstep::odeint
