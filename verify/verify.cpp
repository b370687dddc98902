#include <algorithm>
#include <ctime>
#include <utility>

#include <fmt/format.h>

#include <lockstep/core/support/long_task.hpp>
#include <lockstep/core/support/text.hpp>
#include <lockstep/verify/locate.hpp>
#include <lockstep/verify/verify.hpp>

namespace lockstep {

using Status = Check::Status;

namespace {

double thread_clock() {
  timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return static_cast<double>(now.tv_sec) + 1e-9 * static_cast<double>(now.tv_nsec);
}

/// A state that has come round to its first values has changed on the way.
bool changes_nothing(const Workload& workload, const StrategyKind& reference, const ShortRun& whole) {
  const auto strategy = reference.make();
  const auto run = workload.start(*strategy);
  const Fields start = run->state_to_compare();
  const auto is_start = [&](const Fields& state) { return std::ranges::equal(start, state, are_identical); };
  bool same = is_start(whole.outcome.state);
  for (std::int64_t step = 1; same && step < std::min<std::int64_t>(whole.steps, 8); ++step) {
    run->advance(1);
    same = is_start(run->state_to_compare());
  }
  return same;
}

/// The likely cause, if the GPU's strategies all differ from `cpu` in the same way.
void explain_common_difference(std::vector<Check>& checks) {
  const auto stream = std::ranges::find(checks, "stream", &Check::name);
  if (stream == checks.end() || stream->verdict != Verdict::differs) return;
  for (Check& check : checks) {
    if (check.verdict != Verdict::differs || check.state_hash != stream->state_hash) continue;
    check.detail +=
        ". Plain launches differ from the CPU, so the likely cause is arithmetic that rounds differently on "
        "the two, such as exp, sin or pow: use the functions of lockstep/core/math.hpp, or set device_only";
  }
}

/// Examines the reference, and then compares one strategy after another with it.
class BitCheck {
 public:
  BitCheck(const NamedCase& subject, const StrategyKind& reference, const ShortRun& expected, Hashing hashing)
      : subject_(subject), kind_(reference), expected_(expected), hashing_(hashing) {
    checks_.push_back(of_agreement(kind_, Verdict::reference, expected_));
    if (!not_finite_ && changes_nothing(workload_, kind_, expected_)) {
      checks_[0].overrule(
          Verdict::no_change,
          fmt::format("the step changed nothing in {}, so nothing was checked; see that the state "
                      "names what the step writes, and that the first values are not at rest",
                      counted(expected_.steps, "step")));
    } else if (description_.is_users()) {
      note_if_not_deterministic(reference_.with_itself());
    }
  }

  void compare(const StrategyKind& kind) {
    try {
      checks_.push_back(of_strategy(kind));
    } catch (const NotSupported& reason) {
      checks_.push_back(row(kind, Verdict::skipped, reason.what()));
    } catch (const CheckError& error) {
      checks_.push_back(row(kind, Verdict::failed, error.what()));
    } catch (const DeviceError& error) {
      require_working_gpu(error);
      checks_.push_back(row(kind, Verdict::failed, error.what()));
    }
  }

  std::vector<Check> conclude() {
    if (description_.is_users()) explain_common_difference(checks_);
    const auto is_skipped = [](const Check& check) { return check.status == Status::skipped; };
    if (checks_[0].status == Status::passed && std::all_of(checks_.begin() + 1, checks_.end(), is_skipped))
      checks_[0].overrule(Verdict::not_compared, "there is no second strategy to compare it with");
    return std::move(checks_);
  }

 private:
  [[nodiscard]] Check row(const StrategyKind& kind, Verdict verdict, const std::string& detail) const {
    return Check::of(subject_.label(), Check::Kind::strategy, kind.name, verdict, detail);
  }

  [[nodiscard]] bool keeps_hashes() const { return hashing_ == Hashing::always || description_.portable(); }

  [[nodiscard]] std::string hash_of(const StrategyKind& kind, const ShortRun& short_run) const {
    if (std::ranges::all_of(short_run.outcome.state, &Field::has_values))
      return state_hash(short_run.outcome.state);
    if (!keeps_hashes()) return hash_not_computed;
    const auto strategy = kind.make();
    const auto run = workload_.start(*strategy);
    run->advance(short_run.steps);
    return state_hash(run->state());
  }

  /// For a solver with a tolerance, how near to it a run has come.
  [[nodiscard]] std::string deviation(const Outcome& outcome, const char* from) const {
    if (!description_.has_tolerance || not_finite_) return "";
    const auto largest = largest_deviation(expected_.outcome.state, outcome.state);
    return largest ? fmt::format("; differs from {} {}", from, largest->describe())
                   : fmt::format("; did not differ from {} this time", from);
  }

  [[nodiscard]] Check of_agreement(const StrategyKind& kind, Verdict verdict, const ShortRun& run) const {
    Check check = not_finite_ ? row(kind, Verdict::not_finite,
                                    fmt::format("after step {}, {}", run.steps, *not_finite_))
                              : row(kind, verdict, counted(run.steps, "step"));
    check.state_hash = hash_;
    check.remark = run.remark;
    // What a tuner chooses may change from one process to the next, so no gate may count on it.
    if (!kind.target.fuses) check.counters = run.counters;
    return check;
  }

  Outcome run_reference_again() {
    Outcome outcome = ShortRun(workload_, kind_).outcome;
    checks_[0].detail += deviation(outcome, "itself");
    return outcome;
  }

  void note_if_not_deterministic(const Agreement& agreement) {
    if (agreement.verdict != Verdict::not_deterministic) return;
    checks_[0].overrule(
        agreement.verdict,
        fmt::format("the reference is not deterministic: two runs differ at {}{}",
                    agreement.difference.value().describe(),
                    description_.is_users() && !description_.has_tolerance
                        ? ". If it sums floating-point numbers with atomics, give it a tolerance"
                        : ""));
  }

  Check of_strategy(const StrategyKind& kind) {
    if (const auto reason = refusal(kind, workload_)) throw NotSupported(*reason);
    if (checks_[0].verdict == Verdict::no_change) throw NotSupported("the step changed nothing");
    if (description_.not_portable && kind.target.place != kind_.target.place)
      return row(kind, Verdict::not_compared, *description_.not_portable);

    const ShortRun actual(workload_, kind);
    const Agreement agreement = reference_.judge(actual.outcome);
    note_if_not_deterministic(agreement);
    if (agreement.holds()) {
      Check check = of_agreement(kind, agreement.verdict, actual);
      check.detail += deviation(actual.outcome, "the reference");
      return check;
    }
    if (agreement.verdict == Verdict::not_deterministic)
      return row(kind, Verdict::not_compared, "the reference is not deterministic");
    if (not_finite_) return row(kind, Verdict::not_compared, "the reference is not finite");

    Check check = row(kind, Verdict::differs, "");
    check.state_hash = hash_of(kind, actual);
    // The same wrong state has the same cause.
    const auto same = std::ranges::find_if(checks_, [&](const Check& other) {
      return other.verdict == Verdict::differs && other.state_hash == check.state_hash &&
             check.state_hash != hash_not_computed;
    });
    check.detail = same != checks_.end() ? same->detail
                                         : locate(workload_, kind_, kind, description_.verify_steps,
                                                  agreement.difference.value())
                                               .describe();
    return check;
  }

  const NamedCase& subject_;
  const StrategyKind& kind_;
  const ShortRun& expected_;
  Hashing hashing_;
  const Workload& workload_ = *subject_.workload;
  const Description description_ = workload_.describe();
  const std::string hash_ = description_.has_tolerance ? hash_within_tolerance
                            : keeps_hashes()           ? hash_of(kind_, expected_)
                                                       : hash_not_computed;
  const std::optional<std::string> not_finite_ = first_not_finite(expected_.outcome.state);
  Reference reference_{expected_.outcome, [this] { return run_reference_again(); }};
  std::vector<Check> checks_;  ///< the reference's first
};

}  // namespace

void require_working_gpu(const DeviceError& error) {
  try {
    static_cast<void>(Buffer(Place::device, 1));
  } catch (const DeviceError&) {
    throw EnvironmentError(
        fmt::format("{}. That has left the GPU unusable; compute-sanitizer names the kernel", error.what()));
  }
}

ShortRun::ShortRun(const Workload& workload, const StrategyKind& kind, std::int64_t most_steps) {
  record_for(kind, workload);
  LongTask::announce("taking the first steps under " + kind.name);
  const auto strategy = kind.make();
  const auto run = workload.start(*strategy);
  const Counters before = strategy->counters();
  steps = std::min(workload.describe().verify_steps, most_steps);
  const double start = thread_clock();
  run->advance(steps);
  thread_seconds = thread_clock() - start;
  counters = strategy->counters() - before;
  outcome = Outcome::of(*run);
  remark = strategy->remark();
  steps = run->stopped_after().value_or(steps);
}

std::vector<Check> compare_strategies(const NamedCase& subject, const StrategyKind& reference,
                                      const std::vector<StrategyKind>& kinds, const ShortRun* expected,
                                      Hashing hashing) {
  std::optional<ShortRun> own;
  BitCheck check(subject, reference,
                 expected != nullptr ? *expected : own.emplace(*subject.workload, reference), hashing);
  for (const StrategyKind& kind : kinds) {
    if (kind.name != reference.name) check.compare(kind);
  }
  return check.conclude();
}

Check check_hash(const NamedCase& subject, const std::string& state_hash, const RecordedHashes& recorded) {
  const auto result = [&](Verdict verdict, const std::string& detail) {
    return Check{subject.label(), Check::Kind::hash, "recorded hash", status_of(verdict), verdict,
                 detail,          state_hash};
  };
  if (const auto reason = subject.workload->describe().not_portable)
    return result(Verdict::not_portable, *reason);
  const auto found = recorded.find(subject.label());
  if (found == recorded.end()) return result(Verdict::skipped, "none is recorded for this case");
  const RecordedHash& hash = found->second;
  if (hash.fingerprint != subject.fingerprint)
    return result(Verdict::skipped, "the recorded one is for other settings of this case");
  const std::string origin = fmt::format("{} on {}", hash.strategy, hash.device);
  if (hash.state_hash == state_hash) return result(Verdict::identical, "recorded with " + origin);
  return result(Verdict::differs,
                fmt::format("{} after {}, but {} recorded {} after {}. If the arithmetic was meant to "
                            "change, run verify --record",
                            state_hash, counted(subject.workload->describe().verify_steps, "step"), origin,
                            hash.state_hash, hash.steps));
}

std::vector<Check> check_accuracy(const NamedCase& subject, const StrategyKind& kind, bool long_ones) {
  std::vector<Check> checks;
  for (const AccuracyCheck& one : subject.workload->accuracy_checks()) {
    if (one.takes_long && !long_ones) continue;
    const AccuracyCheck::Outcome outcome = one.check(kind);
    checks.push_back(Check::of(subject.workload->describe().is_users() ? subject.label() : subject.kind,
                               Check::Kind::accuracy, one.name,
                               outcome.passed ? Verdict::passed : Verdict::failed,
                               fmt::format("{} ({})", outcome.detail, kind.name)));
  }
  return checks;
}

}  // namespace lockstep
