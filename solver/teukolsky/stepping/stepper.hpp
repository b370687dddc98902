// The plans that step the state, at each grain.
#pragma once

#include <lockstep/solver/odeint/dopri5.hpp>
#include <lockstep/solver/teukolsky/kernels/step/tiling.hpp>
#include <lockstep/solver/teukolsky/output/probes.hpp>

namespace lockstep::teukolsky {

/// A state and its step number. A pass reads one side and writes the other, since in place a kernel would
/// overwrite what its neighbours still read.
struct Side {
  odeint::State x;
  Array<std::int64_t> step;
};
using Sides = std::array<Side, 2>;

/// Each side's state, with a new buffer for its slope.
std::array<odeint::Solution, 2> with_slopes(const Sides& sides);

/// For each solution, what starts a step from it: the halos of its state and of its slope are refreshed.
std::array<Plan, 2> halo_plans(const Problem& problem, const std::array<odeint::Solution, 2>& solutions);

/// Samples the probes from `to`, and sets its step number.
Segment end_step(const Side& from, const Side& to, const Probes& probes);

/// Steps of a fixed size.
class Stepper {
 public:
  virtual ~Stepper() = default;

  /// The most steps that one plan takes.
  [[nodiscard]] virtual int steps_per_pass() const = 0;
  /// Takes `steps` steps from side `from` to the other.
  [[nodiscard]] virtual Plan pass(int from, int steps) const = 0;
  /// What must run after side 0 is given a new state.
  [[nodiscard]] virtual Plan restart() const = 0;
};

/// For the fine and fused grains: Odeint's stepper records the plans.
std::unique_ptr<Stepper> make_odeint_stepper(const Problem& problem, const Target& target, const Sides& sides,
                                             const Probes& probes);

std::unique_ptr<Stepper> make_fused_stepper(const Problem& problem, const Tiling& tiling, const Sides& sides,
                                            const Probes& probes);

}  // namespace lockstep::teukolsky
