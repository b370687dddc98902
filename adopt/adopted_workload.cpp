#include <map>

#include <lockstep/adopt/adopted_program.hpp>
#include <lockstep/adopt/custom_workload.hpp>
#include <lockstep/adopt/identity.hpp>
#include <lockstep/core/captured_node.hpp>
#include <lockstep/core/error.hpp>

namespace lockstep::adopt {
namespace {

using SharedProgram = std::shared_ptr<AdoptedProgram>;

/// The steps from `step` on, of which `plan_at` gives each, as far as they form one loop.
template <class PlanAt>
Loop loop_of_pattern(const capture::Pattern& pattern, std::int64_t step, std::int64_t most, PlanAt plan_at) {
  if (step < pattern.lead) return {{plan_at(step)}, 1};
  Loop loop{{}, most};
  for (std::int64_t i = 0; i < pattern.period; ++i) loop.cycle.push_back(plan_at(step + i));
  return loop;
}

/// The program's own loop.
class CalledSteps final : public StepSource {
 public:
  CalledSteps(SharedProgram program, const std::string& name) : program_(std::move(program)) {
    const auto add = [&](std::optional<Call::Contents> contents) {
      const Call call({.enqueue = [own = program_](CUstream_st* /*stream*/) { own->enqueue(); },
                       .contents = std::move(contents)});
      plans_.push_back({Segment(name, {{name, call}})});
    };
    std::map<std::pair<std::size_t, std::int64_t>, std::size_t> by_counts;
    for (std::size_t form = 0; recording_ != nullptr && form < recording_->steps.forms().size(); ++form) {
      const Call::Contents contents = recording_->steps.forms()[form].contents();
      const auto [plan, is_new] =
          by_counts.try_emplace({contents.kernels.size(), contents.copies}, plans_.size());
      if (is_new) add(contents);
      plan_of_form_.push_back(plan->second);
    }
    if (plans_.empty()) add(std::nullopt);
  }

  Loop loop_from(std::int64_t step, std::int64_t most) override {
    if (plans_.size() == 1) return {{plans_[0]}, most};
    const auto plan_at = [&](std::int64_t index) {
      return plans_[plan_of_form_[recording_->steps.form_of(index)]];
    };
    if (const auto& pattern = recording_->repetition.pattern)
      return loop_of_pattern(*pattern, step, most,
                             [&](std::int64_t at) { return plan_at(recording_->index_for(at)); });
    return {{plan_at(std::min(step, recording_->steps.size() - 1))}, 1};
  }

  bool go_to(std::int64_t step) override { return program_->go_to(step); }

 private:
  SharedProgram program_;
  const capture::Recording* recording_ = program_->recording();
  std::vector<Plan> plans_;  ///< they differ only in the launches that they count
  std::vector<std::size_t> plan_of_form_;
};

class RecapturedSteps final : public StepSource {
 public:
  RecapturedSteps(SharedProgram program, bool as_on_a_stream)
      : program_(std::move(program)), as_on_a_stream_(as_on_a_stream) {}

  Loop loop_from(std::int64_t /*step*/, std::int64_t /*most*/) override {
    return {{{program_->capture_next(as_on_a_stream_)}}, 1};
  }
  bool go_to(std::int64_t step) override { return program_->go_to(step); }

 private:
  SharedProgram program_;
  bool as_on_a_stream_;
};

class ReplayedSteps final : public StepSource {
 public:
  explicit ReplayedSteps(SharedProgram program) : program_(std::move(program)) {}

  Loop loop_from(std::int64_t step, std::int64_t most) override {
    const auto plan_at = [&](std::int64_t at) { return Plan{program_->captured(at).segment}; };
    if (!recording_.prepares_replays)
      return loop_of_pattern(recording_.repetition.pattern.value(), step, most, plan_at);
    prepare(step);
    return {{plan_at(step)}, 1};
  }

  /// No host variable matters, but a reset or a seek may also write to the device.
  bool go_to(std::int64_t step) override {
    if (!program_->go_to(recording_.can_seek ? step : 0)) return false;
    for (std::int64_t done = 0; recording_.prepares_replays && done < step; ++done) prepare(done);
    return true;
  }

 private:
  void prepare(std::int64_t steps_done) {
    program_->capturer().before_replay(program_->captured(steps_done).ticket);
  }

  SharedProgram program_;
  const capture::Recording& recording_ = *program_->recording();
};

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
    std::unique_ptr<StepSource> source = source_for(strategy.target());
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

  [[nodiscard]] std::unique_ptr<StepSource> source_for(const Target& target) const {
    const UserCode use = target.user_code;
    if (use == UserCode::unexamined) return std::make_unique<CalledSteps>(program(), definition_.name);
    const capture::Recording& found = *recording();
    if (use == UserCode::called || (use == UserCode::split && found.not_captured))
      return std::make_unique<CalledSteps>(program(), definition_.name);
    if (found.not_captured) throw NotSupported(*found.not_captured);
    if (use == UserCode::recaptured && program()->capturer().manages_state())
      throw NotSupported("it captures every step, which costs a framework more than running the step");
    if (target.batches && found.prepares_replays && use != UserCode::split)
      throw NotSupported(
          "it launches several steps at once, and the framework must move its random generator on before "
          "each");
    if (use == UserCode::recaptured || use == UserCode::split)
      return std::make_unique<RecapturedSteps>(program(), use == UserCode::split);
    if (found.varies())
      throw NotSupported("the step varies, and a replay would freeze it" +
                         (found.has_variation() ? ": " + found.repetition.variation : ""));
    return std::make_unique<ReplayedSteps>(program());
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
