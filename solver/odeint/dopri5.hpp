// Boost.Odeint's Dormand-Prince 5 stepper, behind a header that is quick to compile.
#pragma once

#include <functional>
#include <memory>

#include <lockstep/solver/odeint/recorder.hpp>
#include <lockstep/solver/odeint/tableau.hpp>

namespace lockstep::odeint {

/// Records dxdt = f(x, t).
using System = std::function<void(const State& x, State& dxdt, double t)>;

/// A state and its derivative, which is the last stage of the step before and the first of the next.
struct Solution {
  State x;
  State dxdt;
};

class Dopri5 {
 public:
  /// The states that it allocates for its stages.
  static constexpr int temporaries = 6;

  explicit Dopri5(Recorder& recorder);
  ~Dopri5();

  /// Records one step, out of place.
  void record_step(const System& system, const Solution& from, double t, Solution& to, double dt);

  /// The weights and times that a step of `dt` uses, for a kernel that repeats its operations.
  static Tableau tableau(double dt);

 private:
  struct Stepper;
  std::unique_ptr<Stepper> stepper_;
};

}  // namespace lockstep::odeint
