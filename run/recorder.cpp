#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include <lockstep/core/error.hpp>
#include <lockstep/core/support/stopwatch.hpp>
#include <lockstep/core/support/text.hpp>
#include <lockstep/run/batch_size.hpp>
#include <lockstep/run/checkpoint_file.hpp>
#include <lockstep/run/recorder.hpp>
#include <lockstep/run/resume.hpp>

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
        file_(ranks_.leads() ? std::make_unique<RunFile>(request.out, request.if_exists) : nullptr),
        resumed_(ranks_.any(file_ && file_->resumes())) {
    if (resumed_) check_stored_run();
    if (file_) data_ = &file_->open({description_.resolved_case, request.strategy, request.device});
    run_ = workload.start(strategy);
    if (resumed_) resume();
  }

  std::string run() {
    Pause pause = pause_run(true);
    for (BatchSize batch; !pause.last; batch.adapt(ranks_)) {
      try {
        run_->advance(std::min(batch.steps(), steps_to_next_output(pause.step)));
      } catch (const CheckError& error) {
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
                    with_commas(kept_->step), request_.out.string()));
  }

 private:
  /// What is copied from the processor between two batches.
  struct Pause {
    std::int64_t step;
    Fields observations;
    bool last = false, snapshot = false, checkpoint = false;
    std::future<Checkpoint> saved{};  ///< not valid if nothing needs the state
  };

  /// Ranks that see different files must all say so, before one of them objects to its own file.
  void check_stored_run() const {
    if (ranks_.count() > 1)
      ranks_.require_alike(Hdf5File(request_.out, Hdf5File::Mode::read).text_attribute("state_hash"),
                           request_.out);
    check_resumable(workload_, request_.out);
  }

  void resume() {
    const StoredCheckpoint stored = read_checkpoint(request_.out, *layout_, ranks_, run_->save().get());
    if (stored.is_complete) {
      run_->restore(stored.checkpoint);
    } else {
      recompute(stored);
    }
    run_->take_observations();  // the file has them
  }

  /// Reaches the stored step from step 0. The file is not touched until the states are known to agree.
  void recompute(const StoredCheckpoint& stored) {
    const std::int64_t steps = stored.checkpoint.step;
    request_.note(
        fmt::format("{} holds the state, but not all else that this build needs in order to continue; "
                    "computing its {} again",
                    request_.out.string(), counted(steps, "step")));
    for (BatchSize batch; run_->step() < steps && !run_->stopped_after(); batch.adapt(ranks_)) {
      if (is_asked_to_stop())
        throw Interrupted(fmt::format("stopped; {} is unchanged", request_.out.string()));
      run_->advance(std::min(batch.steps(), steps - run_->step()));
      strategy_.wait();
      run_->take_observations();
    }
    if (state_hash(ranks_, run_->state()) != stored.state_hash)
      throw InputError(
          fmt::format("cannot resume {}: this program reaches another state after {}, so the solver has "
                      "changed since the file was written; --force starts again",
                      request_.out.string(), counted(steps, "step")));
  }

  bool is_complete() { return run_->step() >= description_.steps || run_->stopped_after().has_value(); }

  bool is_asked_to_stop() {
    const std::int64_t step = run_->step();
    const double fraction =
        run_->fraction_done().value_or(static_cast<double>(step) / static_cast<double>(description_.steps));
    return ranks_.any(!request_.progress(fraction, step));
  }

  [[nodiscard]] std::int64_t steps_to_next_output(std::int64_t step) const {
    std::int64_t steps = description_.steps - step;
    for (const std::int64_t every :
         {description_.schedule.snapshot_every, description_.schedule.checkpoint_every}) {
      if (every != 0) steps = std::min(steps, every - step % every);
    }
    return steps;
  }

  /// `unmoved` if no step was taken since the start, or since the last pause.
  Pause pause_run(bool unmoved) {
    strategy_.wait();
    Pause pause{run_->step(), run_->take_observations()};
    pause.last = is_asked_to_stop() || is_complete() || failure_.has_value();
    const OutputSchedule& schedule = description_.schedule;
    pause.snapshot = is_due(pause.step, schedule.snapshot_every) && (!unmoved || (!resumed_ && !kept_));
    pause.checkpoint = !pause.last && !unmoved &&
                       (schedule.checkpoint_every != 0
                            ? is_due(pause.step, schedule.checkpoint_every)
                            : ranks_.any(since_checkpoint_.seconds() > seconds_between_checkpoints));
    if (unmoved || pause.last || pause.snapshot || pause.checkpoint ||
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
    if (!kept_ && !resumed_) layout_->create(data_, now.value().state);
    if (data_ != nullptr) layout_->append_observations(*data_, pause.observations);
    if (!now) return;
    keep(std::move(*now));
    if (pause.snapshot) {
      layout_->append_snapshot(data_, *kept_);
      if (file_) file_->start_flush();
    }
    if (pause.checkpoint) {
      const std::string hash = write_checkpoint(data_, *layout_, ranks_, *kept_);
      if (file_) file_->checkpoint(kept_->step, hash);
      since_checkpoint_ = {};
    }
  }

  [[nodiscard]] std::optional<std::string> where_not_finite(const Fields& state) const {
    const std::optional<NotFinite> bad = find_not_finite(ranks_, state);
    return bad ? std::optional(layout_->describe(*bad, state)) : std::nullopt;
  }

  /// A run whose state has not been finite yet is judged only by its last state.
  void keep(Checkpoint now) {
    const std::optional<std::string> where = where_not_finite(now.state);
    if (where && !description_.may_start_not_finite && !kept_)
      throw CheckError("the initial data are not finite: " + *where);
    if (where && kept_ && !kept_not_finite_) fail(first_bad_step(now.step, *where));
    kept_ = std::move(now);
    kept_not_finite_ = where;
  }

  /// Bisects from the last state that was finite, and moves that up to the step before the first that is not.
  std::string first_bad_step(std::int64_t bad, std::string where) {
    while (bad - kept_->step > 1) {
      run_->restore(*kept_);
      run_->advance((bad - kept_->step) / 2);
      Checkpoint middle = run_->save().get();
      if (middle.step == kept_->step)
        break;  // a solver that is not deterministic has stopped sooner this time
      if (const auto found = where_not_finite(middle.state)) {
        bad = middle.step;
        where = *found;
      } else {
        kept_ = std::move(middle);
      }
    }
    return fmt::format("the state is not finite after step {}: {}", bad, where);
  }

  std::string conclude() {
    std::string summary = counted(kept_->step, "step");
    try {
      if (const auto* own = workload_.as<HasSummary>()) summary = own->summarize(*kept_);
      if (kept_not_finite_)
        throw CheckError("the state is not finite, and was not at the start either: " + *kept_not_finite_);
    } catch (const CheckError&) {
      finish(RunFile::Status::failed);
      throw;
    }
    return fmt::format("{}, state hash {}", summary, finish(RunFile::Status::finished));
  }

  /// Returns the state hash.
  std::string finish(RunFile::Status status) {
    std::string hash = write_checkpoint(data_, *layout_, ranks_, *kept_);
    if (file_) file_->finish(kept_->step, hash, status);
    ranks_.barrier();
    return hash;
  }

  [[noreturn]] void fail(const std::string& why) {
    if (data_ != nullptr) layout_->drop_observations_after(*data_, kept_->step);
    finish(RunFile::Status::failed);
    throw CheckError(
        fmt::format("{}. {} holds the run up to step {}", why, request_.out.string(), kept_->step));
  }

  const Workload& workload_;
  const Description description_;
  const Ranks& ranks_;
  const std::unique_ptr<const RunLayout> layout_;
  Strategy& strategy_;
  const RunRequest& request_;
  std::unique_ptr<RunFile> file_;  ///< on rank 0
  Hdf5File* data_ = nullptr;       ///< likewise
  bool resumed_;
  std::unique_ptr<Run> run_;
  std::optional<Checkpoint> kept_;              ///< the newest that has been inspected
  std::optional<std::string> kept_not_finite_;  ///< where it is not finite
  std::optional<std::string> failure_;
  Stopwatch since_checkpoint_, since_inspection_;
  double inspection_interval_ = seconds_between_inspections;
};

}  // namespace

std::string record_run(const Workload& workload, Strategy& strategy, const RunRequest& request) {
  if (const auto* ranks = workload.as<RecordsOnRanks>()) return ranks->record_on_ranks(strategy, request);
  return Recorder(workload, strategy, request).run();
}

}  // namespace lockstep
