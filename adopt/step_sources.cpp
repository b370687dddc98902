#include <map>

#include <lockstep/adopt/step_loops.hpp>
#include <lockstep/adopt/step_sources.hpp>
#include <lockstep/capture/host_sources.hpp>
#include <lockstep/core/error.hpp>

namespace lockstep::adopt {
namespace {

/// The steps from `step` on, as far as they form one loop. `number_at` takes an index of the recording.
template <class NumberAt, class PlanOf>
Loop loop_of_pattern(const capture::Recording& recording, std::int64_t step, std::int64_t most,
                     NumberAt number_at, PlanOf plan_of) {
  const capture::Pattern& pattern = recording.repetition.pattern.value();
  const auto number_of = [&](std::int64_t ahead) { return number_at(recording.index_for(step + ahead)); };
  return step < pattern.lead ? first_loop({number_of, plan_of}, 1)
                             : first_loop({number_of, plan_of, pattern.period}, most);
}

/// Whether a step may be captured before those ahead of it have run.
bool may_capture_ahead(const AdoptedProgram& program) {
  return !program.solver().stop &&
         std::ranges::none_of(program.recording()->steps.forms(), capture::reads_host_memory);
}

/// The program's own loop.
class CalledSteps final : public StepSource {
 public:
  explicit CalledSteps(SharedProgram program) : program_(std::move(program)) {
    const std::string& name = program_->name();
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
    const auto number_at = [&](std::int64_t index) {
      return plan_of_form_[recording_->steps.form_of(index)];
    };
    if (recording_->repetition.pattern)
      return loop_of_pattern(*recording_, step, most, number_at,
                             [&](std::size_t number) { return plans_[number]; });
    return {{plans_[number_at(std::min(step, recording_->steps.size() - 1))]}, 1};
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
  RecapturedSteps(SharedProgram program, bool as_on_a_stream, bool looks_ahead = false)
      : program_(std::move(program)),
        as_on_a_stream_(as_on_a_stream),
        batch_(looks_ahead && may_capture_ahead(*program_) ? 48 : 1) {}

  Loop loop_from(std::int64_t /*step*/, std::int64_t most) override {
    Loop loop{{}, std::min(most, batch_)};
    while (std::ssize(loop.cycle) < loop.max_passes)
      loop.cycle.push_back({program_->capture_next(as_on_a_stream_)});
    return loop;
  }
  bool go_to(std::int64_t step) override { return program_->go_to(step); }

 private:
  SharedProgram program_;
  bool as_on_a_stream_;
  std::int64_t batch_;
};

/// Each step is captured, alone or with the next few, for the strategy to update the graph of that form.
class UpdatedSteps final : public StepSource {
 public:
  UpdatedSteps(SharedProgram program, bool in_batches) : program_(std::move(program)) {
    if (in_batches && may_capture_ahead(*program_))
      batch_ = capture::steps_in_a_batch(program_->recording()->steps.forms().at(0).launches.size());
  }

  Loop loop_from(std::int64_t /*step*/, std::int64_t most) override {
    latest_ = std::min(batch_, most);
    return {{{program_->capture_unread(latest_)}}, 1};
  }
  [[nodiscard]] std::int64_t steps_in_a_pass() const override { return latest_; }
  bool go_to(std::int64_t step) override { return program_->go_to(step); }

 private:
  SharedProgram program_;
  std::int64_t batch_ = 1, latest_ = 1;
};

class ReplayedSteps final : public StepSource {
 public:
  explicit ReplayedSteps(SharedProgram program) : program_(std::move(program)) {}

  Loop loop_from(std::int64_t step, std::int64_t most) override {
    const auto number_at = [&](std::int64_t index) { return recording_.steps.original_of(index); };
    const auto plan_of = [&](std::int64_t index) { return Plan{program_->segment(index)}; };
    if (!recording_.prepares_replays) return loop_of_pattern(recording_, step, most, number_at, plan_of);
    prepare(step);
    return {{plan_of(recording_.index_for(step))}, 1};
  }

  /// No host variable matters, but a reset or a seek may also write to the device.
  bool go_to(std::int64_t step) override {
    if (!program_->go_to(recording_.can_seek ? step : 0)) return false;
    for (std::int64_t done = 0; recording_.prepares_replays && done < step; ++done) prepare(done);
    return true;
  }

 private:
  void prepare(std::int64_t steps_done) {
    program_->capturer().before_replay(program_->ticket(recording_.index_for(steps_done)));
  }

  SharedProgram program_;
  const capture::Recording& recording_ = *program_->recording();
};

}  // namespace

std::unique_ptr<StepSource> steps_for(const Target& target, const SharedProgram& program) {
  const UserCode use = target.fuses ? UserCode::replayed : target.user_code;
  if (use == UserCode::unexamined || use == UserCode::called) return std::make_unique<CalledSteps>(program);
  const capture::Recording& found = *program->recording();
  if (use == UserCode::split && found.not_captured) return std::make_unique<CalledSteps>(program);
  if (found.not_captured) throw NotSupported(*found.not_captured);
  const bool is_framework = program->capturer().manages_state();
  if (use == UserCode::recaptured && is_framework)
    throw NotSupported("it captures every step, which costs a framework more than running the step");
  if (target.batches && found.prepares_replays && use != UserCode::split)
    throw NotSupported(
        "it launches several steps at once, and the framework must move its random generator on before "
        "each");
  if (use == UserCode::recaptured || use == UserCode::split)
    return std::make_unique<RecapturedSteps>(program, use == UserCode::split);

  constexpr std::int64_t most_kept_graphs = 24;
  const bool needs_updates =
      found.varies() ? found.declares_variation : found.different_steps() > most_kept_graphs;
  if (needs_updates && target.fuses && !is_framework)
    return std::make_unique<RecapturedSteps>(program, false, true);
  if (needs_updates && target.keeps_graphs && !target.loops_on_device)
    return std::make_unique<UpdatedSteps>(program, target.batches);
  if (needs_updates && target.derives_edges && !is_framework)
    return std::make_unique<RecapturedSteps>(program, false);
  if (found.varies())
    throw NotSupported("the step varies, and a replay would freeze it" +
                       (found.has_variation() ? ": " + found.repetition.variation : ""));
  if (needs_updates && target.loops_on_device)
    throw NotSupported("its period has too many different steps to keep a loop for each");
  return std::make_unique<ReplayedSteps>(program);
}

}  // namespace lockstep::adopt
