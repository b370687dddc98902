// A small ODE under Odeint's classical Runge-Kutta method. Its kernels are far shorter than their launches.
#include <complex>

#include <boost/numeric/odeint/stepper/runge_kutta4_classic.hpp>
#include <fmt/format.h>

#include <lockstep/core/reduce.hpp>
#include <lockstep/core/support/text.hpp>
#include <lockstep/io/case_table.hpp>
#include <lockstep/solver/odeint/steppers.hpp>
#include <lockstep/solver/replay.hpp>
#include <lockstep/solver/rk4/kernels.hpp>
#include <lockstep/solver/rk4/workload.hpp>
#include <lockstep/solver/simple_case.hpp>

namespace lockstep::rk4 {
namespace {

using odeint::State;

constexpr int steps_per_pass = 10;

struct Case {
  std::int64_t rotors = 256;
  double dt = 0.01;
  std::int64_t passes = 1000;
};

std::unique_ptr<Run> start_run(const Case& spec, Strategy& strategy) {
  State z(strategy.target().place, {2, spec.rotors, spec.rotors});
  odeint::Recorder recorder;
  const auto system = [&](const State& x, State& dxdt, double /*t*/) {
    const Op op{"rotate",
                point_kernel(Rotate{x.data(), dxdt.data(), spec.rotors}, spec.rotors),
                {x.range().rows(2, spec.rotors)},
                {dxdt.range().rows(2, spec.rotors).overwritten()}};
    recorder.add(Segment("right-hand side", {op}, Segment::Launch::graphed));
  };
  boost::numeric::odeint::runge_kutta4_classic<State, double, State, double, odeint::Algebra,
                                               odeint::Operations>
      stepper{odeint::Algebra(recorder)};
  for (int step = 0; step < steps_per_pass; ++step) stepper.do_step(system, z, 0.0, spec.dt);
  return std::make_unique<Replay>(strategy, recorder.take(), z.values,
                                  seeded_field("z", {"x", "y"}, spec.rotors, 1));
}

/// The exact solution is z exp(i |z|^2 t).
AccuracyCheck::Outcome check_order(const StrategyKind& kind) {
  const auto error = [&](std::int64_t passes) {
    const auto strategy = kind.make();
    const auto run = start_run({64, 1.0 / static_cast<double>(passes * steps_per_pass), passes}, *strategy);
    const Field from = run->state()[0];
    run->advance(passes);
    const Field to = run->state()[0];
    const auto z = [](const Field& field, std::size_t i) {
      return std::complex(field.rows[0].values[i], field.rows[1].values[i]);
    };
    double worst = 0;
    for (std::size_t i = 0; i < from.row_values; ++i) {
      worst = larger(worst, std::abs(z(to, i) - z(from, i) * std::polar(1.0, std::norm(z(from, i)))));
    }
    return worst;
  };
  constexpr double slack = 0.15;
  const double order = std::log2(error(20) / error(40));
  return {std::abs(order - 4) < slack, fmt::format("order {:.2f}, expected 4 +- {}", order, slack)};
}

class Rk4 final : public Workload {
 public:
  explicit Rk4(const Case& spec) : spec_(spec) {}
  explicit Rk4(const CaseFile& file) {
    const CaseTable root(file);
    schedule_ = read_top_level(root, {"rk4"});
    const CaseTable table = root.table("rk4");
    table.allow({"rotors", "dt", "passes"});
    spec_ = {table.whole("rotors", 1, 10'000'000, spec_.rotors), table.positive("dt", spec_.dt),
             table.whole("passes", 1, 1'000'000'000, spec_.passes)};
  }

  [[nodiscard]] Description describe() const override {
    return {.size = counted(spec_.rotors, "rotor"),
            .steps = spec_.passes,
            .verify_steps = 10,
            .resolved_case = fmt::format("workload = \"rk4\"\n\n[rk4]\nrotors = {}\ndt = {}\npasses = {}\n{}",
                                         spec_.rotors, spec_.dt, spec_.passes, to_toml(schedule_)),
            .steps_key = "rk4.passes",
            .schedule = schedule_};
  }
  void require_memory(const Target& target) const override {
    require_bytes(target, 6 * 16.0 * static_cast<double>(spec_.rotors),
                  fmt::format("rk4.rotors = {}", spec_.rotors));
  }
  [[nodiscard]] std::unique_ptr<Run> start(Strategy& strategy) const override {
    return start_run(spec_, strategy);
  }
  [[nodiscard]] std::vector<AccuracyCheck> accuracy_checks() const override {
    return {{"convergence to the exact solution", check_order}};
  }
  [[nodiscard]] std::unique_ptr<Workload> reduced(Keeping /*keeping*/) const override {
    return std::make_unique<Rk4>(Case{std::min<std::int64_t>(spec_.rotors, 600), spec_.dt, spec_.passes});
  }

 private:
  Case spec_;
  OutputSchedule schedule_;
};

}  // namespace

std::unique_ptr<Workload> make_workload(const CaseFile& file) { return std::make_unique<Rk4>(file); }

}  // namespace lockstep::rk4
