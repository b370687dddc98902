#include <fmt/format.h>

#include <lockstep/core/error.hpp>
#include <lockstep/core/ranks/exchange.hpp>
#include <lockstep/core/support/text.hpp>
#include <lockstep/io/case_table.hpp>
#include <lockstep/solver/jacobi/solve.hpp>
#include <lockstep/solver/jacobi/workload.hpp>
#include <lockstep/solver/simple_case.hpp>

namespace lockstep::jacobi {
namespace {

Case read_case(const CaseTable& root) {
  const CaseTable table = root.table("jacobi");
  table.allow({"unknowns", "omega", "tolerance", "max_iterations", "check_every"});
  Case spec;
  spec.unknowns = table.whole("unknowns", 1, 10'000'000'000);
  spec.omega = table.positive("omega", spec.omega);
  spec.tolerance = table.positive("tolerance", spec.tolerance);
  spec.max_iterations = table.whole("max_iterations", 1, 1'000'000'000, spec.max_iterations);
  spec.check_every = table.whole("check_every", 1, 1000, spec.check_every);
  if (root.has("seed")) spec.seed = root.whole("seed", 0, std::numeric_limits<std::int64_t>::max());
  return spec;
}

/// The residual of the answer, in extended precision and without the kernels' formulas.
AccuracyCheck::Outcome check_true_residual(const StrategyKind& kind) {
  const Case spec{.unknowns = 10'000};
  const auto strategy = kind.make();
  Solve solve(spec, *strategy);
  solve.advance(spec.max_iterations);
  const std::vector<double> x = solve.state()[0].rows[0].values;
  double worst = 0;
  for (std::size_t i = 0; i < x.size(); ++i) {
    const long double row = 2.5L * x[i] - (i > 0 ? x[i - 1] : 0) - (i + 1 < x.size() ? x[i + 1] : 0);
    worst = larger(worst, static_cast<double>(std::abs(1 - row)));
  }
  return {worst <= spec.tolerance,
          fmt::format("{:.2e} after {}, limit {:g}", worst, counted(solve.progress().iterations, "iteration"),
                      spec.tolerance)};
}

class Jacobi final : public Workload {
 public:
  explicit Jacobi(const Case& spec) : spec_(spec), ranks_(Ranks::alone()) {}
  Jacobi(const CaseFile& file, const Ranks& ranks)
      : schedule_(read_top_level(CaseTable(file), {"jacobi", "seed"})),
        spec_(read_case(CaseTable(file))),
        ranks_(ranks) {
    require_points_for_ranks("jacobi.unknowns", spec_.unknowns, ranks, Solve::reach);
  }

  [[nodiscard]] Description describe() const override {
    return {.size = counted(spec_.unknowns, "unknown"),
            .steps = spec_.max_iterations,
            .verify_steps = std::min<std::int64_t>(spec_.max_iterations, 500),
            .resolved_case = resolved_case() + to_toml(schedule_),
            .steps_key = "jacobi.max_iterations",
            .schedule = schedule_,
            .ranks = &ranks_};
  }
  /// An iteration is its step, so both fused grains are the same kernel.
  [[nodiscard]] std::optional<std::string> refusal(const Target& target) const override {
    return exchange_refusal(ranks_, target);
  }

  [[nodiscard]] StepCost step_cost(const Target& target) const override {
    return {(target.grain == Grain::fine ? 5 : 2) * vector_bytes(), 11 * own_unknowns()};
  }
  void require_memory(const Target& target) const override {
    require_bytes(target, 2 * vector_bytes(), fmt::format("jacobi.unknowns = {}", spec_.unknowns));
  }

  [[nodiscard]] std::unique_ptr<Run> start(Strategy& strategy) const override {
    return std::make_unique<Solve>(spec_, strategy, ranks_);
  }
  [[nodiscard]] std::vector<AccuracyCheck> accuracy_checks() const override {
    return {{"true residual", check_true_residual}};
  }

  [[nodiscard]] std::string summarize(const Checkpoint& last) const override {
    const double residual = last.scalars.at("residual");
    std::string text = fmt::format("converged after {}: residual {:.3g}, tolerance {:g}",
                                   counted(last.step, "iteration"), residual, spec_.tolerance);
    if (residual <= spec_.tolerance) return text;
    throw CheckError("not " + text);
  }
  [[nodiscard]] std::unique_ptr<Workload> reduced(Keeping /*keeping*/) const override {
    Case spec = spec_;
    spec.unknowns = std::min<std::int64_t>(spec.unknowns, 5000);
    spec.max_iterations = std::min<std::int64_t>(spec.max_iterations, 50);
    return std::make_unique<Jacobi>(spec);
  }

 private:
  [[nodiscard]] double own_unknowns() const { return static_cast<double>(spec_.unknowns) / ranks_.count(); }
  [[nodiscard]] double vector_bytes() const { return 8 * own_unknowns(); }

  [[nodiscard]] std::string resolved_case() const {
    return fmt::format(
        "workload = \"jacobi\"\n{}\n[jacobi]\nunknowns = {}\nomega = {}\ntolerance = {}\nmax_iterations = "
        "{}\ncheck_every = {}\n",
        spec_.seed ? fmt::format("seed = {}\n", *spec_.seed) : "", spec_.unknowns, spec_.omega,
        spec_.tolerance, spec_.max_iterations, spec_.check_every);
  }

  OutputSchedule schedule_;
  Case spec_;
  const Ranks& ranks_;
};

}  // namespace

std::unique_ptr<Workload> make_workload(const CaseFile& file, const Ranks& ranks) {
  return std::make_unique<Jacobi>(file, ranks);
}

}  // namespace lockstep::jacobi
