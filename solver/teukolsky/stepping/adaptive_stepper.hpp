#pragma once

#include <lockstep/solver/odeint/controlled_dopri5.hpp>
#include <lockstep/solver/teukolsky/stepping/rhs.hpp>
#include <lockstep/solver/teukolsky/stepping/stepper.hpp>

namespace lockstep::teukolsky {

/// Where an adaptive run is in time, which its step number does not tell.
struct Pace {
  double time = 0;
  double next_dt = 0;
};

/// Steps whose size follows `time.tolerance`. Each attempt is recorded anew, and the host
/// waits for its error.
class AdaptiveStepper {
 public:
  AdaptiveStepper(const Problem& problem, Strategy& strategy, const Sides& sides, const Probes& probes);

  /// Continues from a new state in side 0.
  void restart(const Pace& pace);
  /// Takes one step from side `from` to the other, in as many attempts as it needs. Throws `CheckError` if
  /// no step is small enough, as when the state is not finite.
  void step(int from);

  [[nodiscard]] const Pace& pace() const { return pace_; }
  /// Whether it has reached `time.t_end`.
  [[nodiscard]] bool finished() const;
  /// The attempts since the last call: their t, dt and error.
  Field take_attempts();

 private:
  const Case& spec_;
  Strategy& strategy_;
  const Sides& sides_;
  std::array<odeint::Solution, 2> solutions_;
  std::array<Plan, 2> halos_;
  std::array<Segment, 2> step_ends_;
  std::unique_ptr<Rhs> rhs_;
  odeint::Recorder recorder_;
  odeint::ControlledDopri5 dopri5_;
  Pace pace_;
  std::vector<odeint::Attempt> attempts_;
};

}  // namespace lockstep::teukolsky
