#include <algorithm>
#include <ctime>
#include <utility>

#include <fmt/format.h>

#include <lockstep/core/support/stopwatch.hpp>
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
  const Fields start = run->state();
  const auto is_start = [&](const Fields& state) {
    return std::ranges::equal(start, state, [](Field a, const Field& b) {
      a.tolerance.reset();
      return !first_difference({std::move(a)}, {b});
    });
  };
  bool same = is_start(whole.outcome.state);
  for (std::int64_t step = 1; same && step < std::min<std::int64_t>(whole.steps, 8); ++step) {
    run->advance(1);
    same = is_start(run->state());
  }
  return same;
}

/// The likely cause, if the GPU's strategies all differ from `cpu` in the same way.
void explain_common_difference(std::vector<Check>& checks, const Description& description) {
  const auto stream = std::ranges::find(checks, "stream", &Check::name);
  if (!description.needs_audit || stream == checks.end() || stream->verdict != "DIFFERS") return;
  const std::string hash = stream->state_hash;
  for (Check& check : checks) {
    if (check.verdict != "DIFFERS" || check.state_hash != hash) continue;
    check.detail +=
        ". Plain launches differ from the CPU, so the likely cause is arithmetic that rounds differently on "
        "the two, "
        "such as exp, sin or pow: use the functions of lockstep/core/math.hpp, or set device_only";
  }
}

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
  survey_for(kind, workload);
  const Stopwatch watch;
  const auto strategy = kind.make();
  const auto run = workload.start(*strategy);
  setup_seconds = watch.seconds();
  const Counters before = strategy->counters();
  steps = std::min(workload.describe().verify_steps, most_steps);
  const double start = thread_clock();
  run->advance(steps);
  thread_seconds = thread_clock() - start;
  counters = strategy->counters() - before;
  outcome = Outcome::of(*run);
  steps = run->stopped_after().value_or(steps);
}

std::vector<Check> compare_strategies(const NamedCase& subject, const StrategyKind& reference,
                                      const std::vector<StrategyKind>& kinds, const ShortRun* expected) {
  const Workload& workload = *subject.workload;
  const Description description = workload.describe();
  std::optional<ShortRun> own;
  if (expected == nullptr) expected = &own.emplace(workload, reference);
  const std::string hash =
      description.has_tolerance ? hash_within_tolerance : state_hash(expected->outcome.state);
  std::optional<std::string> not_finite = first_not_finite(expected->outcome.state);
  if (not_finite) not_finite = fmt::format("after step {}, {}", expected->steps, *not_finite);

  std::vector<Check> checks;
  const auto add = [&](const StrategyKind& kind, Status status, const char* verdict,
                       const std::string& detail, const std::string& state) {
    checks.push_back({subject.label(), Check::Kind::strategy, kind.name, status, verdict, detail, state});
  };
  const auto add_agreement = [&](const StrategyKind& kind, const char* verdict, const ShortRun& run) {
    add(kind, not_finite ? Status::failed : Status::passed, not_finite ? "NOT FINITE" : verdict,
        not_finite.value_or(counted(run.steps, "step")), hash);
    // What a tuner chooses may change from one process to the next, so no gate may count on it.
    if (!kind.target.fuses) checks.back().counters = run.counters;
  };
  const auto deviation = [&](const ShortRun& run, const char* from) {
    const auto largest = largest_deviation(expected->outcome.state, run.outcome.state);
    return largest ? fmt::format("; differs from {} {}", from, *largest)
                   : fmt::format("; did not differ from {} this time", from);
  };
  add_agreement(reference, "reference", *expected);
  const bool is_idle = !not_finite && changes_nothing(workload, reference, *expected);
  if (is_idle) {
    checks[0].status = Status::failed;
    checks[0].verdict = "NO CHANGE";
    checks[0].detail = fmt::format(
        "the step changed nothing in {}, so nothing was checked; see that the state names what the step "
        "writes, "
        "and that the first values are not at rest",
        counted(expected->steps, "step"));
  }

  // Before a strategy is blamed, the reference must agree with itself.
  bool repeated = false;
  bool deterministic = true;
  const auto is_deterministic = [&] {
    if (std::exchange(repeated, true)) return deterministic;
    const ShortRun again(workload, reference);
    const auto difference = first_difference(expected->outcome, again.outcome);
    if (!difference) {
      if (description.has_tolerance && !not_finite) checks[0].detail += deviation(again, "itself");
      return true;
    }
    checks[0].status = Status::failed;
    checks[0].verdict = "NOT DETERMINISTIC";
    checks[0].detail =
        fmt::format("the reference is not deterministic: two runs differ at {}{}", difference->describe(),
                    description.needs_audit && !description.has_tolerance
                        ? ". If it sums floating-point numbers with atomics, give it a tolerance"
                        : "");
    return deterministic = false;
  };
  if (description.needs_audit && !is_idle) is_deterministic();

  for (const StrategyKind& kind : kinds) {
    if (kind.name == reference.name) continue;
    try {
      if (const auto reason = refusal(kind, workload)) throw NotSupported(*reason);
      if (is_idle) throw NotSupported("the step changed nothing");
      if (!description.portable() && kind.target.place != reference.target.place) {
        add(kind, Status::skipped, "not compared", *description.not_portable, "");
        continue;
      }
      const ShortRun actual(workload, kind);
      const auto difference = first_difference(expected->outcome, actual.outcome);
      if (!deterministic || (difference && !is_deterministic())) {
        add(kind, Status::skipped, "not compared", "the reference is not deterministic", "");
      } else if (difference && not_finite) {
        add(kind, Status::skipped, "not compared", "the reference is not finite", "");
      } else if (difference) {
        // The same wrong state has the same cause.
        const std::string wrong = state_hash(actual.outcome.state);
        const auto same = std::ranges::find_if(checks, [&](const Check& other) {
          return other.verdict == "DIFFERS" && other.state_hash == wrong;
        });
        add(kind, Status::failed, "DIFFERS",
            same != checks.end()
                ? std::string(same->detail)
                : locate(workload, reference, kind, description.verify_steps, *difference).describe(),
            wrong);
      } else {
        add_agreement(kind, description.has_tolerance ? "within tolerance" : "identical", actual);
        if (description.has_tolerance && !not_finite)
          checks.back().detail += deviation(actual, "the reference");
      }
    } catch (const NotSupported& reason) {
      add(kind, Status::skipped, "skipped", reason.what(), "");
    } catch (const CheckError& error) {
      add(kind, Status::failed, "FAILED", error.what(), "");
    } catch (const DeviceError& error) {
      require_working_gpu(error);
      add(kind, Status::failed, "FAILED", error.what(), "");
    }
  }
  explain_common_difference(checks, description);
  if (checks[0].status == Status::passed &&
      std::all_of(checks.begin() + 1, checks.end(),
                  [](const Check& check) { return check.status == Status::skipped; })) {
    checks[0].status = Status::skipped;
    checks[0].verdict = "not compared";
    checks[0].detail = "there is no second strategy to compare it with";
  }
  return checks;
}

Check check_hash(const NamedCase& subject, const std::string& state_hash, const RecordedHashes& recorded) {
  const auto result = [&](Status status, const char* verdict, const std::string& detail) {
    return Check{subject.label(), Check::Kind::hash, "recorded hash", status, verdict, detail, state_hash};
  };
  if (const auto reason = subject.workload->describe().not_portable)
    return result(Status::skipped, "not portable", *reason);
  const auto found = recorded.find(subject.label());
  if (found == recorded.end()) return result(Status::skipped, "skipped", "none is recorded for this case");
  const RecordedHash& hash = found->second;
  if (hash.fingerprint != subject.fingerprint)
    return result(Status::skipped, "skipped", "the recorded one is for other settings of this case");
  const std::string origin = fmt::format("{} on {}", hash.strategy, hash.device);
  if (hash.state_hash == state_hash) return result(Status::passed, "identical", "recorded with " + origin);
  return result(Status::failed, "DIFFERS",
                fmt::format("{} after {}, but {} recorded {} after {}. If the arithmetic was meant to "
                            "change, run verify --record",
                            state_hash, counted(subject.workload->describe().verify_steps, "step"), origin,
                            hash.state_hash, hash.steps));
}

std::vector<Check> check_accuracy(const NamedCase& subject, const StrategyKind& kind, bool long_ones) {
  std::vector<Check> checks;
  for (const AccuracyCheck& one : accuracy_checks_of(*subject.workload)) {
    if (one.takes_long && !long_ones) continue;
    const AccuracyCheck::Outcome outcome = one.check(kind);
    checks.push_back({subject.workload->describe().needs_audit ? subject.label() : subject.kind,
                      Check::Kind::accuracy, one.name, outcome.passed ? Status::passed : Status::failed,
                      outcome.passed ? "passed" : "FAILED",
                      fmt::format("{} ({})", outcome.detail, kind.name)});
  }
  return checks;
}

}  // namespace lockstep
