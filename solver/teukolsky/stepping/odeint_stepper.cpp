#include <lockstep/core/footprint.hpp>
#include <lockstep/solver/odeint/dopri5.hpp>
#include <lockstep/solver/teukolsky/kernels/mode_kernels.hpp>
#include <lockstep/solver/teukolsky/stepping/rhs.hpp>
#include <lockstep/solver/teukolsky/stepping/stepper.hpp>

namespace lockstep::teukolsky {
namespace {

/// Records each of the two passes once, at t = 0, where Odeint's time is exactly the offset into the step.
/// The plans keep every buffer alive.
class OdeintStepper final : public Stepper {
 public:
  OdeintStepper(const Problem& problem, const Target& target, const Sides& sides, const Probes& probes) {
    const double dt = problem.spec().dt;
    const auto rhs = make_rhs(problem, target);
    std::array solutions = with_slopes(sides);
    odeint::Recorder recorder;
    odeint::Dopri5 dopri5(recorder);
    const std::array halos = halo_plans(problem, solutions);

    for (const Segment& segment : halos[0]) recorder.add(segment);

    rhs->record(recorder,
                {sides[0].x, solutions[0].dxdt, sides[0].step, dt, -1, dt});  // see Clock::first_slope_time
    restart_ = recorder.take();
    for (const int from : {0, 1}) {
      const Side& to = sides[1 - from];
      const auto system = [&](const odeint::State& x, odeint::State& dxdt, double offset) {
        rhs->record(recorder, {x, dxdt, sides[from].step, dt, 0, offset, x.data() == to.x.data()});
      };
      for (const Segment& segment : halos[from]) recorder.add(segment);
      dopri5.record_step(system, solutions[from], 0.0, solutions[1 - from], dt);
      recorder.add(end_step(sides[from], to, probes));
      passes_[from] = recorder.take();
      mark_temporaries(passes_[from],
                       {to.x.range(), to.step.range(), solutions[1 - from].dxdt.range(),
                        sides[from].x.range(), solutions[from].dxdt.range(), probes.samples()});
    }
  }

  [[nodiscard]] int steps_per_pass() const override { return 1; }
  [[nodiscard]] Plan pass(int from, int /*steps*/) const override { return passes_.at(from); }
  [[nodiscard]] Plan restart() const override { return restart_; }

 private:
  std::array<Plan, 2> passes_;
  Plan restart_;
};

}  // namespace

Segment end_step(const Side& from, const Side& to, const Probes& probes) {
  const odeint::Layout& layout = to.x.layout;
  const EndStep end{probes.ring(), to.x.data(), layout.pitch, layout.rows, from.step.data(), to.step.data()};
  const Op op{"probes and clock",
              point_kernel(end, std::max<std::int64_t>(probes.ring().count * layout.rows, 1)),
              {to.x.range(), from.step.range(), probes.points()},
              {to.step.range(), probes.samples()}};
  return {"end of step", {op}};
}

std::array<odeint::Solution, 2> with_slopes(const Sides& sides) {
  const auto solution = [](const odeint::State& x) {
    return odeint::Solution{x, {x.values.place(), x.layout}};
  };
  return {solution(sides[0].x), solution(sides[1].x)};
}

std::array<Plan, 2> halo_plans(const Problem& problem, const std::array<odeint::Solution, 2>& solutions) {
  const auto plan = [&](const odeint::Solution& at) {
    return problem.refresh_halo(1, {at.x.values, at.dxdt.values});
  };
  return {plan(solutions[0]), plan(solutions[1])};
}

std::unique_ptr<Stepper> make_odeint_stepper(const Problem& problem, const Target& target, const Sides& sides,
                                             const Probes& probes) {
  return std::make_unique<OdeintStepper>(problem, target, sides, probes);
}

}  // namespace lockstep::teukolsky
