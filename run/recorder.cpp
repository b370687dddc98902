#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include <lockstep/core/batch_size.hpp>
#include <lockstep/core/error.hpp>
#include <lockstep/core/support/stopwatch.hpp>
#include <lockstep/core/support/text.hpp>
#include <lockstep/run/checkpoint_file.hpp>
#include <lockstep/run/recorder.hpp>
#include <lockstep/run/resume.hpp>
#include <lockstep/run/state_watch.hpp>

namespace lockstep {
namespace {

constexpr double seconds_between_checkpoints = 60;
/// The whole state is copied to the host this often, to see that it is finite. If that takes long it is done
/// less often, so that it costs no more than the given share of the run.
constexpr double seconds_between_inspections = 5;
constexpr double inspection_share = 0.02;

bool is_due(std::int64_t step, std::int64_t every) { return every != 0 && step % every == 0; }

/// The host stores what one batch of steps gave while the processor computes the next. Every rank runs this
/// on its share, so whatever depends on a clock or a signal is decided by all together.
class Recorder {
 public:
  Recorder(const Workload& workload, Strategy& strategy, const RunRequest& request)
      : workload_(workload),
        description_(workload.describe()),
        ranks_(*description_.ranks),
        layout_(run_layout_of(workload)),
        strategy_(strategy),
        request_(request),
        file_(ranks_.leads() ? std::make_unique<RunFile>(run_output(workload, request.out, request.if_exists))
                             : nullptr),
        resumed_(ranks_.any(file_ && file_->resumes())) {
    std::optional<EarlyState> early;
    if (resumed_) {
      ResumedRun resumed = resume_run(workload, strategy, request.out, request.note, [&](Run& run) {
        if (is_asked_to_stop(run))
          throw Interrupted(fmt::format("stopped; {} is unchanged", request_.out.string()));
      });
      run_ = std::move(resumed.run);
      early = resumed.early;
    }
    if (file_) data_ = &file_->open({description_.resolved_case, request.strategy, request.device});
    if (early && data_ != nullptr) early->write(*data_);
    if (const auto identity = workload.identity(); identity && data_ != nullptr)
      data_->set_attribute(identity_attribute, *identity);
    if (!run_) run_ = workload.start(strategy);
    watch_.emplace(description_, *layout_, *run_);
  }

  std::string run() {
    Pause pause = pause_run(true);
    for (BatchSize batch; !pause.last; batch.adapt(ranks_)) {
      try {
        run_->advance(prepare_batch(pause, batch.steps()));
      } catch (const CheckError& error) {
        // A user's run cannot tell how far the failed batch has come, nor whether the last one was right.
        if (description_.is_users()) abandon(error.what());
        failure_ = error.what();
      }
      store(pause);
      pause = pause_run(run_->step() == pause.step);
    }
    store(pause);
    if (failure_) fail(*failure_);
    if (is_complete()) return conclude();
    finish(RunFile::Status::unfinished);
    throw Interrupted(
        fmt::format("stopped after step {}; {} holds a checkpoint for run --resume, or for the same sweep",
                    with_commas(kept().step), request_.out.string()));
  }

 private:
  /// What is copied from the processor between two batches.
  struct Pause {
    std::int64_t step;
    Fields observations;
    bool last = false, snapshot = false, checkpoint = false;
    std::future<Checkpoint> saved{};  ///< not valid if nothing needs the state
  };

  [[nodiscard]] const Checkpoint& kept() const { return watch_->kept().value(); }

  /// A user's solver also stops after its first few steps, for its `EarlyState`.
  [[nodiscard]] std::int64_t early_steps() const {
    return description_.is_users() ? description_.verify_steps : -1;
  }

  bool is_complete() { return run_->step() >= description_.steps || run_->stopped_after().has_value(); }

  bool is_asked_to_stop(Run& run) {
    const std::int64_t step = run.step();
    const double fraction =
        run.fraction_done().value_or(static_cast<double>(step) / static_cast<double>(description_.steps));
    return ranks_.any(!request_.progress(fraction, step));
  }

  [[nodiscard]] std::int64_t steps_to_next_output(std::int64_t step) const {
    std::int64_t steps = description_.steps - step;
    if (step < early_steps()) steps = std::min(steps, early_steps() - step);
    for (const std::int64_t every :
         {description_.schedule.snapshot_every, description_.schedule.checkpoint_every}) {
      if (every != 0) steps = std::min(steps, every - step % every);
    }
    return steps;
  }

  /// Returns its steps. A state is stored only between steps on which fused code has been checked.
  std::int64_t prepare_batch(const Pause& pause, std::int64_t most) {
    constexpr std::int64_t checked_steps = 3;
    const std::int64_t steps = std::min(most, steps_to_next_output(pause.step));
    if (!description_.is_users()) return steps;
    const std::int64_t left = description_.steps - pause.step;
    if (pause.checkpoint || left <= checked_steps || is_stopping_) strategy_.recheck_next_steps();
    if (is_stopping_) return std::min(steps, checked_steps);
    return left > checked_steps ? std::min(steps, left - checked_steps) : steps;
  }

  /// `unmoved` if no step was taken since the start, or since the last pause.
  Pause pause_run(bool unmoved) {
    strategy_.wait();
    Pause pause{run_->step(), run_->take_observations()};
    const bool was_stopping = std::exchange(is_stopping_, is_stopping_ || is_asked_to_stop(*run_));
    pause.last = was_stopping || is_complete() || failure_.has_value() ||
                 (is_stopping_ && (unmoved || !strategy_.recheck_next_steps()));
    const OutputSchedule& schedule = description_.schedule;
    pause.snapshot =
        is_due(pause.step, schedule.snapshot_every) && (!unmoved || (!resumed_ && !watch_->kept()));
    pause.checkpoint = !pause.last && !unmoved &&
                       (schedule.checkpoint_every != 0
                            ? is_due(pause.step, schedule.checkpoint_every)
                            : ranks_.any(since_checkpoint_.seconds() > seconds_between_checkpoints));
    if (unmoved || pause.last || pause.snapshot || pause.checkpoint || pause.step == early_steps() ||
        ranks_.any(since_inspection_.seconds() > inspection_interval_ ||
                   first_not_finite(pause.observations))) {
      const Stopwatch copying;
      pause.saved = run_->save();
      inspection_interval_ = std::max(seconds_between_inspections, copying.seconds() / inspection_share);
      since_inspection_ = {};
    }
    return pause;
  }

  void store(Pause& pause) {
    std::optional<Checkpoint> now;
    if (pause.saved.valid()) now = pause.saved.get();
    if (!watch_->kept()) {
      layout_->create(data_, now.value().state);
      if (resumed_ && file_) file_->take_over_stored_run();
    }
    if (data_ != nullptr) layout_->append_observations(*data_, pause.observations);
    if (!now) return;
    if (const auto reason = watch_->inspect(std::move(*now))) fail(*reason);
    if (kept().step <= early_steps() && data_ != nullptr) EarlyState(kept().step, kept().state).write(*data_);
    if (pause.snapshot) {
      layout_->append_snapshot(data_, kept());
      if (file_) file_->start_flush();
    }
    if (pause.checkpoint) {
      const std::string hash =
          write_checkpoint(file_ ? &file_->begin_checkpoint() : nullptr, *layout_, ranks_, kept());
      if (file_) file_->commit_checkpoint(kept().step, hash);
      committed_step_ = kept().step;
      since_checkpoint_ = {};
    }
  }

  std::string conclude() {
    if (const auto reason = watch_->inspect_end()) fail(*reason);
    std::string summary;
    try {
      summary = workload_.summarize(kept());
    } catch (const CheckError&) {
      finish(RunFile::Status::failed);
      throw;
    }
    return fmt::format("{}, state hash {}", summary, finish(RunFile::Status::finished));
  }

  /// Returns the state hash.
  std::string finish(RunFile::Status status) {
    std::string hash = write_checkpoint(data_, *layout_, ranks_, kept());
    if (file_) file_->finish(kept().step, hash, status);
    ranks_.barrier();
    return hash;
  }

  /// Leaves the file at its last checkpoint.
  [[noreturn]] void abandon(const std::string& why) const {
    const std::string file = request_.out.string();
    throw CheckError(committed_step_
                         ? fmt::format("{}. {} keeps its checkpoint of step {}", why, file, *committed_step_)
                         : fmt::format("{}. Nothing was written to {}", why, file));
  }

  [[noreturn]] void fail(const std::string& why) {
    if (data_ != nullptr) layout_->drop_after(*data_, kept());
    finish(RunFile::Status::failed);
    throw CheckError(
        fmt::format("{}. {} holds the run up to step {}", why, request_.out.string(), kept().step));
  }

  const Workload& workload_;
  const Description description_;
  const Ranks& ranks_;
  const std::shared_ptr<const RunLayout> layout_;
  Strategy& strategy_;
  const RunRequest& request_;
  std::unique_ptr<RunFile> file_;  ///< on rank 0
  Hdf5File* data_ = nullptr;       ///< likewise
  bool resumed_;
  std::unique_ptr<Run> run_;
  std::optional<StateWatch> watch_;
  std::optional<std::string> failure_;
  std::optional<std::int64_t> committed_step_;
  bool is_stopping_ = false;
  Stopwatch since_checkpoint_, since_inspection_;
  double inspection_interval_ = seconds_between_inspections;
};

}  // namespace

OutputFile run_output(const Workload& workload, const std::filesystem::path& path, IfExists if_exists) {
  return {path, FileKind::run, if_exists, workload.describe().input_files};
}

std::string record_run(const Workload& workload, Strategy& strategy, const RunRequest& request) {
  if (const auto* ranks = dynamic_cast<const RecordsOnRanks*>(&workload))
    return ranks->record_on_ranks(strategy, request);
  return Recorder(workload, strategy, request).run();
}

}  // namespace lockstep
