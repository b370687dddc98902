#include <algorithm>

#include <lockstep/core/support/text.hpp>
#include <lockstep/io/run_file.hpp>
#include <lockstep/solver/teukolsky/analysis/accuracy.hpp>
#include <lockstep/solver/teukolsky/physics/warnings.hpp>
#include <lockstep/solver/teukolsky/recording.hpp>
#include <lockstep/solver/teukolsky/stepping/cost.hpp>
#include <lockstep/solver/teukolsky/stepping/evolution.hpp>
#include <lockstep/solver/teukolsky/workload.hpp>

namespace lockstep::teukolsky {
namespace {

class Teukolsky final : public Workload {
 public:
  Teukolsky(const CaseFile& file, const Ranks& ranks)
      : problem_(std::make_shared<Problem>(read_case(file), ranks)) {}

  [[nodiscard]] std::string size() const override {
    return counted(problem_->spec().grid.points, "point") + ", " + counted(tables().slot_count, "mode");
  }

  [[nodiscard]] std::int64_t steps() const override { return problem_->spec().steps; }

  /// About the same work for `cpu` at every size.
  [[nodiscard]] std::int64_t verify_steps() const override {
    const std::int64_t cost = tables().cubic() && tables().latitudes.symmetric == 0 ? 3 : 1;
    return std::clamp<std::int64_t>(9'100'000 / (cost * mode_points()), 3, 50);
  }

  [[nodiscard]] std::optional<StepCost> step_cost(const Target& target) const override {
    return cost_of_step(*problem_, target);
  }

  [[nodiscard]] std::optional<std::string> refusal(const Target& target) const override {
    return Evolution::refusal(*problem_, target);
  }

  void require_memory(const Target& target) const override { teukolsky::require_memory(*problem_, target); }

  [[nodiscard]] std::optional<double> reference_bytes() const override { return host_bytes(*problem_, {}); }
  [[nodiscard]] std::unique_ptr<Run> start(Strategy& strategy) const override {
    return std::make_unique<Evolution>(problem_, strategy);
  }

  void release_caches() const override {
    problem_ = std::make_shared<Problem>(problem_->spec(), problem_->ranks());
  }

  [[nodiscard]] std::vector<AccuracyCheck> gates() const override { return accuracy_checks(); }

  void check_resumable(const std::filesystem::path& file) const override {
    teukolsky::check_resumable(*problem_, file);
  }

  [[nodiscard]] bool is_finished(const std::filesystem::path& file) const override {
    return teukolsky::is_finished(*problem_, file);
  }
  [[nodiscard]] std::vector<std::string> warnings() const override { return warnings_for(problem_->spec()); }
  std::string run_to_file(Strategy& strategy, const RunRequest& request) const override {
    return record_run(problem_, strategy, request);
  }

 private:
  [[nodiscard]] const Tables& tables() const { return problem_->outline(); }
  [[nodiscard]] std::int64_t mode_points() const {
    return std::int64_t{problem_->spec().grid.points} * tables().slot_count;
  }

  mutable std::shared_ptr<const Problem> problem_;
};

}  // namespace

std::unique_ptr<Workload> make_workload(const CaseFile& file) { return make_share(file, Ranks::alone()); }

std::unique_ptr<Workload> make_share(const CaseFile& file, const Ranks& ranks) {
  return std::make_unique<Teukolsky>(file, ranks);
}

}  // namespace lockstep::teukolsky
