#include <lockstep/solver/custom/custom_workload.hpp>
#include <lockstep/solver/custom/launch_operations.hpp>

namespace lockstep::custom {
namespace {

class DefinedWorkload final : public CustomWorkload, public HasLaunchOperations {
 public:
  DefinedWorkload(const Definition& definition, const CaseFile& file, FloatFlags flags,
                  std::shared_ptr<MemoryTurns> turns)
      : CustomWorkload(definition, file, flags), turns_(std::move(turns)) {}

  [[nodiscard]] std::unique_ptr<Run> start(Strategy& strategy) const override {
    const Target& target = strategy.target();
    Solver solver = build_at(target.place);
    if (target.place == Place::device) {
      if (contents_) solver.step = with_contents(solver.step, *contents_);
      if (target.foreign_code == ForeignCode::relaunched || target.foreign_code == ForeignCode::itemized)
        solver.step = with_captured_nodes(solver.step, target.foreign_code == ForeignCode::relaunched);
    }
    return start_run({std::move(solver), definition_.tolerance, turns_}, strategy);
  }

  /// On a solver of its own, since a capture runs the host code of an operation.
  void look_inside() const override {
    if (!contents_ && definition_.device_only) contents_ = contents_of_calls(build_at(Place::device).step);
  }

  [[nodiscard]] StepCost step_cost(const Target& target) const override {
    return definition_.cost ? definition_.cost(settings_.at(target.place)) : StepCost();
  }

 private:
  [[nodiscard]] Solver build_at(Place place) const {
    turns_->vacate();
    return build(definition_, settings_.at(place));
  }

  std::shared_ptr<MemoryTurns> turns_;
  mutable std::optional<CallContents> contents_;
};

}  // namespace

WorkloadKind defined_kind(const Definition& definition, FloatFlags flags) {
  return {definition.name, [definition, flags, turns = std::make_shared<MemoryTurns>()](
                               const CaseFile& file, const Ranks& /*ranks*/) {
            return std::make_unique<DefinedWorkload>(definition, file, flags, turns);
          }};
}

}  // namespace lockstep::custom
