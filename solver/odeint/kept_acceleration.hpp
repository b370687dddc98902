// velocity_verlet begins a step with the acceleration that it computed at the end of the one before. The step
// that is recorded is the first, which computes it afresh, and that differs if the force depends on the
// velocity.
#pragma once

#include <cstdint>

#include <lockstep/core/portable.hpp>

namespace lockstep::odeint {

struct RestoreAcceleration {
  double* acceleration;
  const double* kept;
  const double* steps_done;

  LOCKSTEP_HD void operator()(std::int64_t i) const {
    if (*steps_done != 0) acceleration[i] = kept[i];
  }
};

}  // namespace lockstep::odeint
