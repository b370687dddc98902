
#include <lockstep/adopt/custom_workload.hpp>
#include <lockstep/adopt/identity.hpp>
#include <lockstep/adopt/step_sources.hpp>
#include <lockstep/core/error.hpp>

namespace lockstep::adopt {
namespace {

/// The program has one set of variables, so it is set up for one case at a time.
struct CurrentCase {
  std::shared_ptr<MemoryTurns> turns = std::make_shared<MemoryTurns>();
  std::string settings{};
  SharedProgram program{};
};

class AdoptedWorkload final : public CustomWorkload {
 public:
  AdoptedWorkload(const Definition& definition, const CaseFile& file, std::shared_ptr<CurrentCase> current)
      : CustomWorkload(definition, file, FloatFlags::user), current_(std::move(current)) {}

  [[nodiscard]] std::unique_ptr<Run> start(Strategy& strategy) const override {
    if (strategy.target().user_code != UserCode::unexamined) static_cast<void>(recording());
    std::unique_ptr<StepSource> source = steps_for(strategy.target(), program());
    current_->turns->vacate();
    strategy.use_stream(program()->capturer().stream().get());
    return start_run({program()->solver(), definition_.tolerance, current_->turns, std::move(source)},
                     strategy);
  }

  [[nodiscard]] const capture::Recording* recording() const override {
    if (program()->recording() == nullptr) survey(capture::Extent::first_steps);
    return program()->recording();
  }

  void record(std::int64_t /*steps*/) const override {
    if (!program()->is_recorded_whole()) survey(capture::Extent::whole_case);
  }

  [[nodiscard]] std::optional<std::string> identity() const override {
    if (identity_) return identity_;
    const capture::Recording* launches = recording();
    current_->turns->vacate();
    return identity_ = identity_of(program()->solver(), program()->settings(), launches);
  }

  [[nodiscard]] StepCost step_cost(const Target& /*target*/) const override { return program()->cost(); }

  [[nodiscard]] std::vector<std::string> warnings() const override {
    if (!recording()->varies() || recording()->can_seek) return {};
    return {"the step varies and has no .seek, so this run cannot be resumed"};
  }

 private:
  void survey(capture::Extent extent) const {
    current_->turns->vacate();
    program()->record(extent);
  }

  [[nodiscard]] const SharedProgram& program() const {
    if (current_->program && current_->settings == settings_.to_toml()) return current_->program;
    if (current_->program.use_count() > 1)
      throw std::logic_error("two cases of an adopted program run at once");
    current_->program.reset();
    current_->program = std::make_shared<AdoptedProgram>(definition_, settings_, describe().origin);
    current_->settings = settings_.to_toml();
    return current_->program;
  }

  std::shared_ptr<CurrentCase> current_;
  mutable std::optional<std::string> identity_;
};

}  // namespace

WorkloadKind adopted_kind(const Definition& definition) {
  return {definition.name, [definition, current = std::make_shared<CurrentCase>()](const CaseFile& file,
                                                                                   const Ranks& /*ranks*/) {
            return std::make_unique<AdoptedWorkload>(definition, file, current);
          }};
}

}  // namespace lockstep::adopt
