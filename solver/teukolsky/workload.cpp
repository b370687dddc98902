#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include <lockstep/core/support/text.hpp>
#include <lockstep/solver/teukolsky/analysis/accuracy.hpp>
#include <lockstep/solver/teukolsky/output/layout.hpp>
#include <lockstep/solver/teukolsky/physics/case_keys.hpp>
#include <lockstep/solver/teukolsky/physics/reduced.hpp>
#include <lockstep/solver/teukolsky/physics/warnings.hpp>
#include <lockstep/solver/teukolsky/stepping/cost.hpp>
#include <lockstep/solver/teukolsky/stepping/evolution.hpp>
#include <lockstep/solver/teukolsky/workload.hpp>

namespace lockstep::teukolsky {
namespace {

Case read_case_to_run(const CaseFile& file) {
  Case spec = read_case(file);
  require_few_sources(spec.sources, file);
  return spec;
}

class Teukolsky final : public Workload {
 public:
  explicit Teukolsky(Case spec)
      : problem_(std::make_shared<Problem>(std::move(spec), Ranks::alone())), most_verify_steps_(3) {}
  Teukolsky(const CaseFile& file, const Ranks& ranks)
      : problem_(std::make_shared<Problem>(read_case_to_run(file), ranks)) {}

  [[nodiscard]] Description describe() const override {
    const Case& spec = problem_->spec();
    return {
        .size = counted(spec.grid.points, "point") + ", " + counted(problem_->outline().slot_count, "mode"),
        .steps = spec.steps,
        .verify_steps = verify_steps(),
        .reference_bytes = host_bytes(*problem_, {}),
        .resolved_case = to_toml(spec),
        .steps_key = "time.steps",
        .free_keys = {"output.checkpoint_every", "time.t_end", "initial_state"},
        .schedule = {spec.output.snapshot_every, spec.output.checkpoint_every},
        .input_files =
            spec.initial_state ? std::vector{*spec.initial_state} : std::vector<std::filesystem::path>(),
        .ranks = &problem_->ranks()};
  }
  [[nodiscard]] std::optional<std::string> refusal(const Target& target) const override {
    return Evolution::refusal(*problem_, target);
  }
  [[nodiscard]] std::unique_ptr<Run> start(Strategy& strategy) const override {
    return std::make_unique<Evolution>(problem_, strategy);
  }

  [[nodiscard]] std::vector<AccuracyCheck> accuracy_checks() const override {
    return teukolsky::accuracy_checks();
  }
  void release_caches() const override {
    problem_ = std::make_shared<Problem>(problem_->spec(), problem_->ranks());
  }
  [[nodiscard]] StepCost step_cost(const Target& target) const override {
    return cost_of_step(*problem_, target);
  }
  void require_memory(const Target& target) const override { teukolsky::require_memory(*problem_, target); }
  [[nodiscard]] std::shared_ptr<RunLayout> run_layout() const override {
    const Case& spec = problem_->spec();
    // An adaptive run to t_end may take any number of steps.
    const std::int64_t steps = spec.t_end ? std::llround(*spec.t_end / spec.dt) + 100 : spec.steps;
    return make_layout(sampling_of(spec), problem_->storage(),
                       {problem_->initial_state_hash(), steps, spec.t_end});
  }
  [[nodiscard]] std::string summarize(const Checkpoint& last) const override {
    return fmt::format("{} to t = {:g}", counted(last.step, "step"), last.scalars.at("time"));
  }
  [[nodiscard]] std::vector<std::string> warnings() const override { return warnings_for(problem_->spec()); }
  [[nodiscard]] std::unique_ptr<Workload> reduced(Keeping keeping) const override {
    return std::make_unique<Teukolsky>(reduced_case(problem_->spec(), keeping == Keeping::kernels));
  }

 private:
  /// About the same work for `cpu` at every size.
  [[nodiscard]] std::int64_t verify_steps() const {
    const Tables& tables = problem_->outline();
    const std::int64_t cost = tables.cubic() && tables.latitudes.symmetric == 0 ? 3 : 1;
    return std::clamp<std::int64_t>(9'100'000 / (cost * problem_->spec().grid.points * tables.slot_count), 3,
                                    most_verify_steps_);
  }

  mutable std::shared_ptr<const Problem> problem_;
  std::int64_t most_verify_steps_ = 50;
};

}  // namespace

std::unique_ptr<Workload> make_workload(const CaseFile& file, const Ranks& ranks) {
  return std::make_unique<Teukolsky>(file, ranks);
}

}  // namespace lockstep::teukolsky
