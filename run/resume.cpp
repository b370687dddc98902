#include <algorithm>

#include <fmt/format.h>

#include <lockstep/capture/recording.hpp>
#include <lockstep/core/batch_size.hpp>
#include <lockstep/core/error.hpp>
#include <lockstep/core/support/text.hpp>
#include <lockstep/io/case_file.hpp>
#include <lockstep/io/files.hpp>
#include <lockstep/io/run_layout.hpp>
#include <lockstep/io/stored_run.hpp>
#include <lockstep/run/checkpoint_file.hpp>
#include <lockstep/run/resume.hpp>

namespace lockstep {
namespace {

/// Names the first key that differs, of those that are not `free_keys`.
void require_same_case(const CaseFile& stored, const CaseFile& wanted,
                       const std::vector<std::string>& free_keys) {
  const auto value = [](const CaseFile& file, const std::string& key) {
    const auto found = file.entries().find(key);
    return found == file.entries().end() ? "absent" : found->second.text;
  };
  const auto require_same = [&](const std::string& key) {
    if (value(stored, key) == value(wanted, key)) return;
    throw InputError(fmt::format("cannot resume {}: {} is {} there and {} here", stored.origin(), key,
                                 value(stored, key), value(wanted, key)));
  };
  require_same("workload");
  for (const CaseFile* file : {&wanted, &stored}) {
    for (const auto& [key, entry] : file->entries()) {
      if (!std::holds_alternative<CaseFile::TableMark>(entry.value) &&
          std::find(free_keys.begin(), free_keys.end(), key) == free_keys.end())
        require_same(key);
    }
  }
}

void require_continuable(const Workload& workload, const Hdf5File& stored,
                         const std::filesystem::path& path) {
  const Description description = workload.describe();
  std::vector<std::string> free_keys = description.free_keys;
  free_keys.push_back(description.steps_key);

  require_same_case(CaseFile(stored.text_attribute("case"), path.string()),
                    CaseFile(description.resolved_case, "this case"), free_keys);
  if (const auto reason = run_layout_of(workload)->resume_refusal(stored))
    throw InputError(fmt::format("cannot resume {}: {}", path.string(), *reason));
  if (const std::int64_t done = stored.whole_attribute("steps_done"); done > description.steps)
    throw InputError(fmt::format("{} = {} must be at least the {} that {} has done", description.steps_key,
                                 description.steps, done, path.string()));
}

bool is_of_same_solver(const Workload& workload, const Hdf5File& stored) {
  const std::optional<std::string> identity = workload.identity();
  return !identity ||
         (stored.has_attribute(identity_attribute) && stored.text_attribute(identity_attribute) == *identity);
}

/// It takes the first steps again, on the same kind of processor if it can.
bool starts_alike(const Registry& registry, const Workload& workload, const Hdf5File& stored) {
  const std::optional<EarlyState> early = EarlyState::read(stored);
  const bool was_on_cpu = stored.text_attribute("strategy").starts_with("cpu");
  StrategyKind plain = plain_kind(registry, was_on_cpu ? Place::host : Place::device);
  if (refusal(plain, workload)) plain = reference_for(registry, workload);
  if (!early) return false;
  const auto strategy = plain.make();
  const auto run = workload.start(*strategy);
  run->advance(early->step());
  return early->agrees_with(run->state());  // an `Outcome` of a huge state has no values to hash
}

/// False if there is no file, or a damaged one.
template <class Test>
bool holds_run_that(const std::filesystem::path& path, Test test) {
  try {
    std::error_code error;
    return (std::filesystem::exists(path, error) || error) && test(StoredRun(path));
  } catch (const Unreadable&) {
    throw;
  } catch (const InputError&) {
    return false;
  }
}

class Resumption {
 public:
  Resumption(const Workload& workload, Strategy& strategy, const std::filesystem::path& path,
             const std::function<void(const std::string&)>& note,
             const std::function<void(Run&)>& between_batches)
      : workload_(workload),
        description_(workload.describe()),
        ranks_(*description_.ranks),
        strategy_(strategy),
        path_(path),
        note_(note),
        between_batches_(between_batches) {}

  ResumedRun resume() {
    std::optional<StoredRun> file;
    refuse_if_invalid([&] {
      file.emplace(path_);
      // Ranks that see different files must all say so, before one of them objects to its own file.
      ranks_.require_alike(file->checkpoint().text_attribute("state_hash"), path_);
      require_continuable(workload_, file->checkpoint(), path_);
      verify_once(*file);
    });
    const capture::Recording* adopted = description_.is_adopted() ? workload_.recording() : nullptr;
    if (adopted != nullptr && adopted->varies() && !adopted->can_seek)
      refuse("the step varies, and the program has no .seek to put its host variables at the stored step");
    const bool has_identity = file->checkpoint().has_attribute(identity_attribute);
    const bool may_have_changed = !is_of_same_solver(workload_, file->checkpoint());
    run_ = workload_.start(strategy_);
    StoredCheckpoint stored;
    std::optional<EarlyState> early;
    refuse_if_invalid([&] {
      stored = read_checkpoint(file->checkpoint(), *run_layout_of(workload_), ranks_, run_->save().get());
      early = EarlyState::read(file->checkpoint());
    });
    if (!description_.allows_infinities && find_not_finite(ranks_, stored.checkpoint.state))
      refuse("its state is not finite");
    constexpr const char* incomplete =
        "holds the state, but not everything that this build needs in order to continue";
    if (!stored.is_complete || (description_.is_users() && !early)) return recompute(stored, incomplete);
    if (adopted != nullptr && ((adopted->not_captured && !adopted->can_seek) || !restores_faithfully()))
      return recompute(stored, incomplete);
    if (early && description_.has_tolerance && !has_identity) {
      warn_of_unknown_solver("has a tolerance");
    } else if (early && repeats(*early) && may_have_changed) {
      run_->restart();
      return recompute(stored, "was written by another build of the solver, or with other arguments",
                       OnMismatch::restore_if_it_varies);
    }
    run_->restore(stored.checkpoint);
    run_->take_observations();  // the file has them
    return {std::move(run_), early};
  }

 private:
  enum class OnMismatch { refuse, restore_if_it_varies };

  template <class Read>
  static void refuse_if_invalid(Read read) {
    try {
      read();
    } catch (const Unreadable&) {
      throw;
    } catch (const InputError& error) {
      throw CannotResume(error.what());
    }
  }

  /// Rank 0 reads the whole file, and all ranks hear of any damage.
  void verify_once(const StoredRun& file) const {
    std::string damage;
    try {
      if (ranks_.leads()) file.verify();
    } catch (const Unreadable&) {
      throw;
    } catch (const InputError& error) {
      damage = error.what();
    }
    damage = ranks_.texts_from_all(damage).front();
    if (!damage.empty()) throw InputError(damage);
  }

  [[noreturn]] void refuse(const std::string& reason) const {
    throw CannotResume(fmt::format("cannot resume {}: {}", path_.string(), reason));
  }

  [[noreturn]] void refuse_other_solver(std::int64_t steps) const {
    refuse(fmt::format(
        "this program reaches another state after {}, so the solver has changed since the file was written{}",
        counted(steps, "step"), description_.portable() ? "" : ", or gives other bits on this processor"));
  }

  Fields state_at(std::int64_t step) {
    for (BatchSize batch; run_->step() < step && !run_->stopped_after(); batch.adapt(ranks_)) {
      between_batches_(*run_);
      run_->advance(std::min(batch.steps(), step - run_->step()));
      strategy_.wait();
      run_->take_observations();
    }
    return run_->state();
  }

  /// An adopted program may carry values that it has not named, and that its reset hides from a restart.
  bool restores_faithfully() {
    const std::int64_t first = (description_.verify_steps - 1) / 2 | 1;  // odd, for swapped pointers
    const std::int64_t second = description_.verify_steps - first;
    run_->advance(first);
    const Checkpoint middle = run_->save().get();
    run_->advance(second);
    const Outcome unbroken{run_->state()};
    run_->restart();
    run_->restore(middle);
    run_->advance(second);
    const bool agrees = agreement_of(unbroken, {run_->state()}).holds();
    run_->restart();
    return agrees;
  }

  void warn_of_unknown_solver(const char* why) const {
    note_(fmt::format(
        "warning: the solver {}, so there is no telling whether it has changed since {} was written", why,
        path_.string()));
  }

  /// For a run that has reached another state than the stored one. That proves a change only if a second run
  /// agrees.
  void refuse_unless_it_varies(Fields state, std::int64_t step) {
    const Outcome first{std::move(state)};
    Reference reference(first, [&] {
      run_.reset();
      run_ = workload_.start(strategy_);
      return Outcome{state_at(step)};
    });
    if (reference.with_itself().holds()) refuse_other_solver(step);
    warn_of_unknown_solver("is not deterministic");
  }

  /// False for a solver that does not even repeat itself. Throws for one that has changed.
  bool repeats(const EarlyState& early) {
    Fields state = state_at(early.step());
    if (early.agrees_with(state)) return true;
    refuse_unless_it_varies(std::move(state), early.step());
    return false;
  }

  ResumedRun recompute(const StoredCheckpoint& stored, const char* why,
                       OnMismatch on_mismatch = OnMismatch::refuse) {
    const std::int64_t steps = stored.checkpoint.step;
    note_(fmt::format("{} {}; computing its {} again", path_.string(), why, counted(steps, "step")));
    std::optional<EarlyState> early;
    if (const std::int64_t step = std::min(steps, description_.verify_steps); description_.is_users())
      early.emplace(step, state_at(step));
    Fields state = state_at(steps);
    if (state_hash(ranks_, state) != stored.state_hash &&
        (!description_.has_tolerance || !agreement_of({stored.checkpoint.state}, {state}).holds())) {
      if (on_mismatch == OnMismatch::refuse) refuse_other_solver(steps);
      refuse_unless_it_varies(std::move(state), steps);
      run_->restore(stored.checkpoint);
    }
    run_->take_observations();
    return {std::move(run_), early};
  }

  const Workload& workload_;
  const Description description_;
  const Ranks& ranks_;
  Strategy& strategy_;
  const std::filesystem::path& path_;
  const std::function<void(const std::string&)>& note_;
  const std::function<void(Run&)>& between_batches_;
  std::unique_ptr<Run> run_;
};

}  // namespace

void check_resumable(const Workload& workload, const std::filesystem::path& path) {
  require_continuable(workload, StoredRun(path).checkpoint(), path);
}

bool is_finished(const Registry& registry, const Workload& workload, const std::filesystem::path& path) {
  return holds_run_that(path, [&](const StoredRun& run) {
    const Hdf5File& stored = run.checkpoint();
    if (stored.text_attribute("status") != "finished" ||
        stored.text_attribute("case") != workload.describe().resolved_case ||
        run_layout_of(workload)->resume_refusal(stored) || !is_of_same_solver(workload, stored))
      return false;
    run.verify();
    return !workload.describe().is_users() || starts_alike(registry, workload, stored);
  });
}

bool has_failed(const std::filesystem::path& path) {
  return holds_run_that(
      path, [](const StoredRun& run) { return run.checkpoint().text_attribute("status") == "failed"; });
}

ResumedRun resume_run(const Workload& workload, Strategy& strategy, const std::filesystem::path& path,
                      const std::function<void(const std::string&)>& note,
                      const std::function<void(Run&)>& between_batches) {
  return Resumption(workload, strategy, path, note, between_batches).resume();
}

}  // namespace lockstep
