#include <algorithm>
#include <cmath>
#include <utility>

#include <fmt/core.h>

#include <lockstep/core/error.hpp>
#include <lockstep/core/ranks/shares.hpp>
#include <lockstep/core/support/stopwatch.hpp>
#include <lockstep/core/support/text.hpp>
#include <lockstep/io/run_file.hpp>
#include <lockstep/run/batch_size.hpp>
#include <lockstep/solver/teukolsky/output/datasets.hpp>
#include <lockstep/solver/teukolsky/output/state_file.hpp>
#include <lockstep/solver/teukolsky/recording.hpp>
#include <lockstep/solver/teukolsky/stepping/evolution.hpp>

namespace lockstep::teukolsky {
namespace {

constexpr double seconds_between_checkpoints = 60;
constexpr double seconds_between_looks = 5;  // at the whole state, to see that it is finite

bool is_due(std::int64_t step, std::int64_t every) { return every != 0 && step % every == 0; }

/// An `initial_state` is known by what it holds, not by its path.
bool starts_alike(const Problem& problem, const Hdf5File& stored) {
  return stored.text_attribute("initial_state_hash") == problem.initial_state_hash();
}

/// The steps up to the next thing that needs the state.
std::int64_t steps_to_next_stop(const Case& spec, std::int64_t step) {
  std::int64_t steps = spec.steps - step;
  for (const std::int64_t every : {spec.output.snapshot_every, spec.output.checkpoint_every}) {
    if (every != 0) steps = std::min(steps, every - step % every);
  }
  return steps;
}

/// The field, mode and radius of the first value that is not finite.
std::optional<std::string> where_not_finite(const Fields& state, const Problem& problem) {
  const std::optional<NotFinite> bad = find_not_finite(problem.ranks(), state);
  if (!bad) return std::nullopt;
  const Field& field = state[bad->field];
  const int point = static_cast<int>(bad->index / 2);
  return fmt::format("{} of {} is {} at r* = {:g} (point {})", field.name, field.rows[bad->row].label,
                     bad->value, problem.spec().grid.r_star(point), point);
}

/// The host stores what one batch of steps gave while the processor computes the next. Every rank runs
/// this on its share, so whatever depends on a clock or a signal is put to all.
class Recording {
 public:
  Recording(const std::shared_ptr<const Problem>& problem, Strategy& strategy, const RunRequest& request)
      : problem_(*problem),
        spec_(problem->spec()),
        ranks_(problem->ranks()),
        request_(request),
        resumed_(ranks_.any(ranks_.leads() && request.resume && std::filesystem::exists(request.out))),
        file_(ranks_.leads() ? std::make_unique<RunFile>(request, to_toml(spec_), resumed_) : nullptr),
        datasets_(file_ ? &file_->data() : nullptr, problem_),
        evolution_(problem, strategy) {
    if (resumed_) {
      restore();
    } else {
      datasets_.create();
    }
  }

  std::string run() {
    Halt halt = look(true);
    for (BatchSize batch; !halt.last; batch.adapt(ranks_)) {
      try {
        evolution_.advance(std::min(batch.steps(), steps_to_next_stop(spec_, halt.step)));
      } catch (const CheckError& stall) {
        failure_ = stall.what();
      }
      store(halt);
      halt = look(evolution_.step() == halt.step);
    }
    store(halt);
    if (failure_) fail(*failure_);
    const std::string hash = finish(is_complete() ? RunFile::Status::finished : RunFile::Status::unfinished);
    if (!is_complete())
      throw Interrupted(
          fmt::format("stopped after step {}; {} holds a checkpoint for run --resume, or for the same sweep",
                      with_commas(good_.step), request_.out.string()));
    return fmt::format("{} to t = {:g}, state hash {}", counted(good_.step, "step"), good_.pace.time, hash);
  }

 private:
  struct Moment {
    std::int64_t step = 0;
    Pace pace{};
    Fields state{};
  };

  /// What is taken from the processor between two batches.
  struct Halt {
    std::int64_t step;
    Pace pace;
    Fields probed;
    bool last = false, snapshot = false, checkpoint = false;
    std::vector<double> state{};  ///< empty if nothing needs it
  };

  void restore() {
    const Hdf5File stored(request_.out, Hdf5File::Mode::read);
    const auto [state, hash] = read_state(request_.out, spec_, problem_.slab());
    if (hash != stored.text_attribute("state_hash"))
      throw InputError(request_.out.string() + " is damaged: its /state does not have its state_hash");
    const std::int64_t step = stored.whole_attribute("steps_done");
    const Pace pace{stored.real_attribute("time"), stored.real_attribute("next_dt")};
    ranks_.require_alike(fmt::format("{} {} {} {}", hash, step, pace.time, pace.next_dt),
                         request_.out.string());
    evolution_.restore(state, step, pace);
    evolution_.take_observations();  // the file has them
  }

  bool is_complete() { return evolution_.step() >= spec_.steps || evolution_.stopped_after().has_value(); }

  /// `unmoved` if no step was taken since the start, or since the last look.
  Halt look(bool unmoved) {
    Halt halt{evolution_.step(), evolution_.pace(), evolution_.take_observations()};
    const double share = spec_.t_end ? halt.pace.time / *spec_.t_end
                                     : static_cast<double>(halt.step) / static_cast<double>(spec_.steps);
    halt.last = ranks_.any(!request_.progress(share, halt.step)) || is_complete() || failure_.has_value();
    const Output& output = spec_.output;
    halt.snapshot =
        is_due(halt.step, output.snapshot_every) && (!unmoved || (!resumed_ && good_.state.empty()));
    halt.checkpoint = !halt.last && !unmoved &&
                      (output.checkpoint_every != 0
                           ? is_due(halt.step, output.checkpoint_every)
                           : ranks_.any(since_checkpoint_.seconds() > seconds_between_checkpoints));
    if (unmoved || halt.last || halt.snapshot || halt.checkpoint ||
        ranks_.any(since_look_.seconds() > seconds_between_looks || first_not_finite({halt.probed[0]}))) {
      halt.state = evolution_.packed_state();
      since_look_ = {};
    }
    return halt;
  }

  void store(const Halt& halt) {
    datasets_.append_probes(halt.probed);
    if (halt.state.empty()) return;
    Moment now{halt.step, halt.pace, problem_.to_fields(halt.state)};
    if (const auto where = where_not_finite(now.state, problem_)) fail(first_bad_step(now.step, *where));
    good_ = std::move(now);
    if (halt.snapshot) {
      datasets_.append_snapshot(good_.state, good_.pace.time);
      if (file_) file_->start_flush();
    }
    if (halt.checkpoint) {
      datasets_.set_state(good_.state, good_.pace);
      const std::string hash = state_hash(ranks_, good_.state);
      if (file_) file_->checkpoint(good_.step, hash);
      since_checkpoint_ = {};
    }
  }

  /// Bisects from the last state that was finite, and moves that up to the step before the first that is not.
  std::string first_bad_step(std::int64_t bad, std::string where) {
    if (good_.state.empty()) throw CheckError("the initial data are not finite: " + where);
    while (bad - good_.step > 1) {
      evolution_.restore(good_.state, good_.step, good_.pace);
      evolution_.advance((bad - good_.step) / 2);
      Moment middle{evolution_.step(), evolution_.pace(), evolution_.state()};
      if (const auto found = where_not_finite(middle.state, problem_)) {
        bad = middle.step;
        where = *found;
      } else {
        good_ = std::move(middle);
      }
    }
    return fmt::format("the state is not finite after step {}: {}", bad, where);
  }

  std::string finish(RunFile::Status status) {
    std::string hash = state_hash(ranks_, good_.state);
    datasets_.set_state(good_.state, good_.pace);
    if (file_) file_->finish(good_.step, hash, status);
    ranks_.barrier();
    return hash;
  }

  [[noreturn]] void fail(const std::string& why) {
    datasets_.drop_probes_after(good_.step);
    finish(RunFile::Status::failed);
    throw CheckError(
        fmt::format("{}. {} holds the run up to step {}", why, request_.out.string(), good_.step));
  }

  const Problem& problem_;
  const Case& spec_;
  const Ranks& ranks_;
  const RunRequest& request_;
  bool resumed_;
  std::unique_ptr<RunFile> file_;  ///< on rank 0
  Datasets datasets_;
  Evolution evolution_;
  Moment good_;  ///< the newest state that is known to be finite
  std::optional<std::string> failure_;
  Stopwatch since_checkpoint_, since_look_;
};

}  // namespace

void check_resumable(const Problem& problem, const std::filesystem::path& file) {
  const Case& spec = problem.spec();
  const Hdf5File stored(file, Hdf5File::Mode::read);
  require_run_file(stored, file);
  require_same_case(CaseFile(stored.text_attribute("case"), file.string()),
                    CaseFile(to_toml(spec), "this case"),
                    {"time.steps", "time.t_end", "output.checkpoint_every", "initial_state"});
  if (!starts_alike(problem, stored))
    throw InputError(fmt::format("cannot resume {}: it started from another initial_state", file.string()));
  if (const double time = stored.real_attribute("time"); spec.t_end && time > *spec.t_end * (1 + 1e-14)) {
    throw InputError(fmt::format("time.t_end = {} must be at least the {} that {} has reached", *spec.t_end,
                                 time, file.string()));
  }
  const std::int64_t done = stored.whole_attribute("steps_done");
  if (done > spec.steps) {
    throw InputError(fmt::format("time.steps = {} must be at least the {} that {} has done", spec.steps, done,
                                 file.string()));
  }
}

bool is_finished(const Problem& problem, const std::filesystem::path& file) {
  return is_finished_run(file, to_toml(problem.spec())) &&
         starts_alike(problem, Hdf5File(file, Hdf5File::Mode::read));
}

std::string record_run(const std::shared_ptr<const Problem>& problem, Strategy& strategy,
                       const RunRequest& request) {
  return Recording(problem, strategy, request).run();
}

}  // namespace lockstep::teukolsky
