#include <algorithm>

#include <fmt/format.h>

#include <lockstep/bench/timing/choice.hpp>
#include <lockstep/bench/timing/trial.hpp>
#include <lockstep/capture/recording.hpp>
#include <lockstep/core/support/long_task.hpp>
#include <lockstep/core/support/text.hpp>
#include <lockstep/verify/audit.hpp>
#include <lockstep/verify/verify.hpp>
#include <lockstep/verify/whole_run.hpp>

namespace lockstep {
namespace {

using Note = std::function<void(const std::string&)>;

bool has_name(const std::vector<std::string>& names, const std::string& name) {
  return std::ranges::count(names, name) > 0;
}

Place place_of(const Registry& registry, const std::vector<std::string>& names, const Workload& workload) {
  const bool may_use_gpu = std::ranges::any_of(names, [&](const std::string& name) {
    return name == auto_name || registry.find(name).target.place == Place::device;
  });
  return may_use_gpu && !refusal(plain_kind(registry, Place::device), workload) ? Place::device : Place::host;
}

/// A user's solver may not be able to go beyond the end of its case.
ShortRun short_run(const Workload& workload, const StrategyKind& kind) {
  const Description description = workload.describe();
  return {workload, kind, description.is_users() ? description.steps : description.verify_steps};
}

/// Throws if the strategy differs, and returns false if that cannot be told.
bool is_checked(const Registry& registry, const NamedCase& subject, StrategyKind kind,
                const std::string& captures, const Note& note) {
  const std::unique_ptr<Workload> reduced = subject.workload->reduced(Workload::Keeping::kernels);
  const Workload& workload = reduced ? *reduced : *subject.workload;
  const StrategyKind plain = reference_for(registry, workload, kind.target.place);
  kind.options.team_index.reset();
  if (kind.name == plain.name || (reduced && refusal(kind, workload))) return true;

  const ShortRun expected = short_run(workload, plain);
  Outcome actual;
  try {
    actual = short_run(workload, kind).outcome;
  } catch (const NotSupported& reason) {
    throw NotSupported(
        fmt::format("strategy '{}' cannot run {}: {}", kind.name, subject.name, reason.what()));
  }
  const Agreement agreement =
      Reference(expected.outcome, [&] { return short_run(workload, plain).outcome; }).judge(actual);
  const std::string steps = counted(expected.steps, "step") + (reduced ? " of a reduced case" : "");
  if (agreement.verdict == Verdict::differs)
    throw CheckError(fmt::format("after {}, {} differs from {} at {}; verify tells more", steps, kind.name,
                                 plain.name, agreement.difference.value().describe()));
  note(agreement.holds()
           ? fmt::format("{} agrees with {} for {}{}", kind.name, plain.name, steps,
                         captures.empty() ? "" : " (" + captures + ")")
           : fmt::format(
                 "warning: {} could not be checked, since two runs under {} differ; if the solver sums "
                 "with atomics, give it a tolerance",
                 kind.name, plain.name));
  return agreement.holds();
}

/// Each check takes steps. That moves a host variable for good, unless `build` makes it anew.
void require_own_host_state(const StrategyKind& plain, const NamedCase& subject) {
  const Workload& workload = *subject.workload;
  if (plain.target.place != Place::device || workload.describe().is_adopted() ||
      workload.recording() == nullptr || !workload.recording()->has_host_state())
    return;
  const auto run = [&] { return short_run(workload, plain).outcome; };
  const Outcome first = run();
  if (const auto difference = Reference(first, run).with_itself().difference)
    throw CheckError(
        fmt::format("{} cannot be run: a launch operation reads a host variable that changes, and two runs "
                    "differ at {}; create that variable in build, so that each run has its own",
                    subject.label(), difference->describe()));
}

bool replays(const StrategyKind& kind, const Workload& workload) {
  return kind.target.replays() || fuses_captured_launches(kind, workload);
}

/// Checking a step costs more than replaying it gains, so only a promise makes a replay worth while.
std::string what_a_period_would_give(const Registry& registry, const std::vector<std::string>& names,
                                     const StrategyKind& plain, const NamedCase& subject) try {
  const Workload& workload = *subject.workload;
  const StrategyKind fastest = choose_strategy(registry, names, subject);
  constexpr std::int64_t fewest_steps = 4;
  constexpr double least_gain = 1.02;
  const auto step_seconds = [&](const StrategyKind& kind) {
    Trial trial(workload, kind);
    return trial.measure(trial.steps_of_a_sample(fewest_steps, false)).step_seconds();
  };
  const double gain = replays(fastest, workload) ? step_seconds(plain) / step_seconds(fastest) : 1;
  if (gain < least_gain) return "a replay would be no faster";
  return fmt::format("if its launches always repeat, set period = {}, and {} will be about {} times as fast",
                     workload.recording()->repetition.pattern.value_or(capture::Pattern{0, 1}).period,
                     fastest.name, figure(gain));
} catch (const CheckError& error) {
  return fmt::format("a replay would be wrong ({})", error.what());
}

/// Nothing runs during a capture, so no capture shows a host that acts on what the GPU has computed.
void require_right_replay(const NamedCase& subject, const capture::Recording& recording,
                          const StrategyKind& plain, const StrategyKind& kind) {
  if (refusal_of_first_step(kind, *subject.workload)) return;  // the next check says why
  if (recording.has_unreadable_call())
    throw NotSupported(
        fmt::format("strategy '{}' would replay launches of {} that cannot be compared from step to step; "
                    "if they never change, set period = 1",
                    kind.name, subject.name));
  const Check whole = check_whole_run(subject, plain, kind);
  if (whole.verdict == Verdict::differs || whole.verdict == Verdict::failed) throw CheckError(whole.detail);
}

}  // namespace

StrategyKind choose_checked_strategy(const Registry& registry, std::vector<std::string> names,
                                     const NamedCase& subject, const Note& note) {
  require_some_strategy(registry, names, subject);
  const StrategyKind plain = plain_kind(registry, place_of(registry, names, *subject.workload));
  const bool is_built_in = !subject.workload->describe().is_users();
  const ProgressListener listener([&](const std::string& line) {
    const Description description = subject.workload->describe();
    const bool would_help = description.may_launch_itself() && !description.promises_period;
    note(would_help ? line + "; with a period, run would look only at the first steps" : line);
  });
  const bool may_be_plain = has_name(names, auto_name) || has_name(names, plain.name);
  const bool must_replay = !may_be_plain && std::ranges::any_of(names, [&](const std::string& name) {
    return replays(registry.find(name), *subject.workload);
  });
  const Workload& workload = *subject.workload;
  const bool is_on_gpu = plain.target.place == Place::device;
  if (const Description description = workload.describe();
      is_on_gpu && must_replay && !description.promises_period)
    workload.record(description.steps);
  const Audit audit = audit_case(
      registry, subject,
      is_built_in ? std::vector{Place::host, Place::device} : std::vector{plain.target.place}, true);
  if (audit.fault) {
    if (audit.fault->harm == Finding::Harm::always || !may_be_plain)
      throw CheckError(
          fmt::format("{} cannot be run{}: {}", subject.label(),
                      audit.fault->harm == Finding::Harm::always ? "" : " except with " + plain.name,
                      audit.fault->detail));
    names = {plain.name};
  }
  for (const Check& check : audit.checks) {
    if (check.verdict == Verdict::warning || check.status == Check::Status::failed)
      note("warning: " + check.detail);
    if (check.status == Check::Status::skipped && check.name != "captures" && check.name != code_name)
      note(fmt::format("warning: the audit of {} was skipped: {}", check.name, check.detail));
  }
  require_own_host_state(plain, subject);
  const capture::Recording* recording = is_on_gpu ? workload.recording() : nullptr;
  const bool lacks_period = recording != nullptr && recording->promised_period == 0;
  if (lacks_period && may_be_plain && !recording->varies() && names != std::vector{plain.name}) {
    note("without a period, your own loop runs; " +
         what_a_period_would_give(registry, names, plain, subject));
    names = {plain.name};
  }
  StrategyKind kind = choose_strategy(registry, names, subject);
  if (lacks_period && replays(kind, workload) && !recording->declares_variation) {
    if (may_be_plain) {
      kind = choose_strategy(registry, {plain.name}, subject);
    } else {
      require_right_replay(subject, *recording, plain, kind);
    }
  }
  if (!is_checked(registry, subject, kind, audit.captures, note) && may_be_plain)
    kind = choose_strategy(registry, {plain.name}, subject);
  kind.options.rechecks = !is_built_in;
  return kind;
}

}  // namespace lockstep
