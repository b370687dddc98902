// The time, for a system that depends on it. A step is recorded once and replayed, so the `t` that Odeint
// passes cannot move. Record at t = 0: it is then the offset into the step, and the clock adds the rest.
#pragma once

#include <lockstep/core/plan.hpp>
#include <lockstep/core/portable.hpp>

namespace lockstep::odeint {

/// A member for a kernel, which calls it to get the time.
struct Time {
  const double* steps;
  double dt;
  double offset;

  LOCKSTEP_HD double operator()() const { return *steps * dt + offset; }
};

struct CountStep {
  double* steps;

  LOCKSTEP_HD void operator()(std::int64_t /*i*/) const { *steps += 1; }
};

class Clock {
 public:
  Clock(Place place, double dt) : steps_(place, std::vector{0.0}), dt_(dt) {}

  /// The kernel that holds it must list `steps().range()` among its reads.
  [[nodiscard]] Time at(double offset) const;
  /// Ends a step.
  [[nodiscard]] Segment tick() const;
  /// Part of the state.
  [[nodiscard]] const Array<double>& steps() const { return steps_; }

 private:
  Array<double> steps_;
  double dt_;
};

}  // namespace lockstep::odeint
