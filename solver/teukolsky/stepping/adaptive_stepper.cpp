#include <fmt/format.h>

#include <lockstep/core/cuda/nvtx.hpp>
#include <lockstep/core/error.hpp>
#include <lockstep/solver/teukolsky/stepping/adaptive_stepper.hpp>

namespace lockstep::teukolsky {
namespace {

/// A step below this share of the time is lost in its rounding.
constexpr double smallest_share = 0x1p-48;
/// Each attempt shrinks a step that is far too large by a factor of five.
constexpr int most_rejections = 60;

}  // namespace

AdaptiveStepper::AdaptiveStepper(const Problem& problem, Strategy& strategy, const Sides& sides,
                                 const Probes& probes)
    : spec_(problem.spec()),
      strategy_(strategy),
      sides_(sides),
      solutions_(with_slopes(sides)),
      halos_(halo_plans(problem, solutions_)),
      step_ends_{end_step(sides[0], sides[1], probes), end_step(sides[1], sides[0], probes)},
      rhs_(make_rhs(problem, strategy.target())),
      dopri5_(recorder_, strategy, spec_.tolerance.value(), problem.ranks(), problem.slab()) {}

// With a clock whose dt is 0, the offset is the whole time.
void AdaptiveStepper::restart(const Pace& pace) {
  pace_ = pace;
  attempts_.clear();
  for (const Segment& segment : halos_[0]) recorder_.add(segment);
  rhs_->record(recorder_, {sides_[0].x, solutions_[0].dxdt, sides_[0].step, 0, 0, pace.time});
  strategy_.submit(recorder_.take());
}

bool AdaptiveStepper::finished() const {
  return spec_.t_end && *spec_.t_end - pace_.time <= smallest_share * *spec_.t_end;
}

void AdaptiveStepper::step(int from) {
  const NvtxRange range("step");
  odeint::Solution& to = solutions_.at(1 - from);
  const auto system = [&](const odeint::State& x, odeint::State& dxdt, double t) {
    const bool last_stage = x.data() == to.x.data();
    rhs_->record(recorder_, {x, dxdt, sides_[from].step, 0, 0, t, last_stage});
    if (last_stage) recorder_.add(step_ends_.at(from));  // a retry writes the same sample again
  };
  for (int rejections = 0; rejections <= most_rejections && pace_.next_dt > smallest_share * pace_.time;
       ++rejections) {
    for (const Segment& segment : halos_.at(from))
      recorder_.add(segment);  // so that all attempts are one graph
    const double dt = spec_.t_end ? std::min(pace_.next_dt, *spec_.t_end - pace_.time) : pace_.next_dt;
    const odeint::Attempt& attempt =
        attempts_.emplace_back(dopri5_.try_step(system, solutions_.at(from), pace_.time, to, dt));
    pace_.next_dt = attempt.next_dt;
    if (!attempt.accepted) continue;
    pace_.time += dt;
    return;
  }
  const bool finite = attempts_.empty() || std::isfinite(attempts_.back().error);
  throw CheckError(fmt::format("at t = {} no step down to dt = {:.3g} meets time.tolerance = {}{}",
                               pace_.time, pace_.next_dt, *spec_.tolerance,
                               finite ? "" : ": the error is not finite"));
}

Field AdaptiveStepper::take_attempts() {
  Field field{"attempts", attempts_.size(), false, {{"t", {}}, {"dt", {}}, {"error", {}}}, "attempt"};
  for (const odeint::Attempt& attempt : attempts_) {
    field.rows[0].values.push_back(attempt.t);
    field.rows[1].values.push_back(attempt.dt);
    field.rows[2].values.push_back(attempt.error);
  }
  attempts_.clear();
  return field;
}

}  // namespace lockstep::teukolsky
