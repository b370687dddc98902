#include <utility>

#include <lockstep/adopt/custom_workload.hpp>
#include <lockstep/adopt/identity.hpp>
#include <lockstep/capture/launch_operations.hpp>
#include <lockstep/ptx/footprints.hpp>

namespace lockstep::adopt {
namespace {

/// For a solver with host variables that change. Only a new solver has them as they were at step 0, and only
/// taking the steps moves them on.
class RebuiltRun final : public Run {
 public:
  explicit RebuiltRun(std::function<std::unique_ptr<Run>()> start)
      : start_(std::move(start)), run_(start_()) {}

  void advance(std::int64_t steps) override { run_->advance(steps); }
  std::int64_t step() override { return run_->step(); }
  std::optional<std::int64_t> stopped_after() override { return run_->stopped_after(); }
  Fields state() override { return run_->state(); }
  Fields state_to_compare() override { return run_->state_to_compare(); }
  Fields take_observations() override { return run_->take_observations(); }
  [[nodiscard]] std::vector<RunArray> arrays() const override { return run_->arrays(); }
  std::future<Checkpoint> save() override { return run_->save(); }

  void restart() override {
    run_.reset();
    run_ = start_();
  }

  void restore(const Checkpoint& checkpoint) override {
    if (run_->step() != checkpoint.step) {
      restart();
      run_->advance(checkpoint.step);
    }
    run_->restore(checkpoint);
  }

 private:
  std::function<std::unique_ptr<Run>()> start_;
  std::unique_ptr<Run> run_;
};

class DefinedWorkload final : public CustomWorkload {
 public:
  DefinedWorkload(const Definition& definition, const CaseFile& file, FloatFlags flags,
                  std::shared_ptr<MemoryTurns> turns)
      : CustomWorkload(definition, file, flags), turns_(std::move(turns)) {}
  DefinedWorkload(const DefinedWorkload& original, double shift)
      : CustomWorkload(&original), turns_(original.turns_), times_{shift, 0, original.times_.clock_offsets} {}

  [[nodiscard]] std::unique_ptr<Run> start(Strategy& strategy) const override {
    if (!recording_ || !recording_->has_host_state()) return start_once(strategy);
    return std::make_unique<RebuiltRun>([this, &strategy] { return start_once(strategy); });
  }

  [[nodiscard]] const capture::Recording* recording() const override {
    if (!recording_) survey(describe().steps, capture::Extent::first_steps);
    return recording_->calls.empty() ? nullptr : &*recording_;
  }

  void record(std::int64_t steps) const override {
    if (steps > std::exchange(recorded_steps_, std::max(steps, recorded_steps_)))
      survey(steps, capture::Extent::whole_case);
  }

  [[nodiscard]] std::optional<std::string> identity() const override {
    if (identity_) return identity_;
    const capture::Recording* launches = definition_.device_only ? recording() : nullptr;
    const Settings own = settings_.at(definition_.device_only ? Place::device : Place::host);
    turns_->vacate();
    return identity_ = identity_of(build(definition_, own, &times_), own, launches);
  }

  [[nodiscard]] std::unique_ptr<Workload> recorded_later(std::int64_t steps) const override {
    if (times_.length == 0) return nullptr;
    return std::make_unique<DefinedWorkload>(*this, static_cast<double>(steps) * times_.length);
  }

  [[nodiscard]] StepCost step_cost(const Target& target) const override {
    return definition_.cost ? definition_.cost(settings_.at(target.place)) : StepCost();
  }

 private:
  void survey(std::int64_t steps, capture::Extent extent) const {
    const auto build = [this] {
      const Solver solver = build_at(Place::device);
      return instance_of(solver, merge({&solver.step, 1}), definition_.tolerance);
    };
    recording_ =
        capture::survey(
            {{.origin = describe().origin, .promised_period = definition_.period}, steps, extent, build},
            *capture::Capturer::make())
            .recording;
  }

  [[nodiscard]] std::unique_ptr<Run> start_once(Strategy& strategy) const {
    const Target& target = strategy.target();
    Solver solver = build_at(target.place);
    if (target.fuses)
      solver.step = ptx::prove_footprints(solver.step, solver.arrays,
                                          target.needs_proofs ? ptx::WithoutCode::drop_footprints
                                                              : ptx::WithoutCode::trust_footprints)
                        .plan;
    if (target.place == Place::device) {
      if (recording_) solver.step = capture::annotated(solver.step, *recording_);
      if (target.user_code == UserCode::relaunched || target.user_code == UserCode::split)
        solver.step = capture::with_captured_nodes(solver.step, target.user_code);
    }
    return start_run({std::move(solver), definition_.tolerance, turns_, nullptr, describe().steps}, strategy);
  }

  [[nodiscard]] Solver build_at(Place place) const {
    turns_->vacate();
    return build(definition_, settings_.at(place), &times_);
  }

  std::shared_ptr<MemoryTurns> turns_;
  mutable std::optional<capture::Recording> recording_;
  mutable std::int64_t recorded_steps_ = 0;
  mutable std::optional<std::string> identity_;
  mutable OdeintTimes times_;  ///< of the latest build
};

}  // namespace

WorkloadKind defined_kind(const Definition& definition, FloatFlags flags) {
  return {definition.name, [definition, flags, turns = std::make_shared<MemoryTurns>()](
                               const CaseFile& file, const Ranks& /*ranks*/) {
            return std::make_unique<DefinedWorkload>(definition, file, flags, turns);
          }};
}

}  // namespace lockstep::adopt
