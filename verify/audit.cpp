#include <algorithm>

#include <lockstep/core/error.hpp>
#include <lockstep/core/support/long_task.hpp>
#include <lockstep/verify/audit.hpp>
#include <lockstep/verify/audit/audits.hpp>
#include <lockstep/verify/audit/code.hpp>
#include <lockstep/verify/own_result.hpp>
#include <lockstep/verify/recorded_faults.hpp>

namespace lockstep {
namespace {

class Auditor {
 public:
  Auditor(const NamedCase& subject, bool for_a_run) : label_(subject.label()), for_a_run_(for_a_run) {}

  void audit(const Workload& workload, const StrategyKind& plain, bool is_last_place) {
    if (workload.replay() != nullptr) return audit_recording(workload, plain);
    const Description description = workload.describe();
    const bool on_gpu = plain.target.place == Place::device;
    const bool is_adopted = description.is_adopted();
    if (on_gpu && !for_a_run_) workload.record(std::max(description.steps, description.verify_steps));
    const capture::Recording* recording = on_gpu ? workload.recording() : nullptr;
    const auto state_after = [&](std::int64_t steps) { return Outcome::after(steps, workload, plain).state; };
    RecordingReport recorded =
        recording != nullptr ? judge_recording(*recording, state_after) : RecordingReport();
    const std::int64_t steps_of_all_forms = recording != nullptr ? recording->steps_of_all_forms() : 0;
    result.captures = recorded.summary;
    if (!recorded.may_race) add(recorded);

    // The second step is the first to find in scratch what another has left there.
    const std::int64_t most = is_adopted || (for_a_run_ && description.is_users())
                                  ? description.steps
                                  : std::max(description.steps, description.verify_steps);
    const std::int64_t few = std::min<std::int64_t>(most, 2);
    const std::int64_t many =
        on_gpu && description.is_users()
            ? std::clamp(std::max(description.verify_steps, steps_of_all_forms), few, most)
            : few;
    if (!is_adopted) {
      run("ranges under " + plain.name, audit::ranges, {workload, plain, few});
      if (!on_gpu) run("footprints", audit::footprints, {workload, plain, few});
      if (is_last_place) run("scratch", audit::scratch, {workload, plain, many});
      if (is_last_place) run("time", audit::frozen_time, {workload, plain, description.steps});
    }
    const audit::CodeReport code =
        is_last_place && description.is_users()
            ? read({workload, plain, std::clamp(description.verify_steps, few, most)})
            : audit::CodeReport();
    if (!is_adopted && is_last_place && code.needs_trials)
      run("races", audit::races, code.for_trials({workload, plain, many}, most));
    if (recorded.summary.empty()) return;
    StrategyKind split = plain;
    split.target.user_code = UserCode::split;
    const auto overlaps = [](const capture::Step& form) {
      return std::ranges::any_of(form.launches, &capture::Launch::starts_early);
    };
    if (std::ranges::any_of(recording->steps.forms(), overlaps))
      run("dependent launches", audit::dependent_launches,
          {workload, split, std::clamp(steps_of_all_forms + 1, few, most)});
    if (code.needs_trials)
      run(is_adopted ? "races" : "races of kernels", audit::races,
          code.for_trials({workload, split, many}, most), Overlap::in_own_loop);
    // A race that has already shown itself is named. Only if there is none is the state to blame.
    if (recorded.may_race && !result.fault) {
      result.checks.clear();
      if (!code.missing_state.empty())
        recorded.findings.back().second.detail += ". By its code, .state lacks " + code.missing_state;
      add(recorded);
    }
  }

  Audit result;

 private:
  /// Where the operations run side by side.
  enum class Overlap { under_some_strategies, in_own_loop };

  /// A race that has kept the replay from the program's result is named first.
  void audit_recording(const Workload& workload, const StrategyKind& plain) {
    constexpr std::int64_t most_steps = 8;
    const std::vector<Finding> of_replay = check_own_result(workload, plain);
    const bool can_run =
        of_replay[0].harm == Finding::Harm::none || of_replay[0].verdict == Verdict::not_deterministic;
    const audit::Subject subject{workload, plain,
                                 can_run ? std::min(workload.describe().steps, most_steps) : 0};
    const audit::CodeReport code = read(subject);
    if (!code.racing_steps.empty() && can_run)
      run("races", audit::races, code.for_trials(subject, workload.describe().steps), Overlap::in_own_loop);
    for (const Finding& finding : of_replay)
      add(finding.verdict == Verdict::warning ? "other steps" : own_result_name, finding);
  }

  audit::CodeReport read(const audit::Subject& subject) {
    if (result.fault) return {};
    LongTask::announce("reading the kernels");
    try {
      audit::CodeReport report = audit::code(subject);
      for (const Finding& finding : report.findings) add(code_name, finding);
      if (!result.fault) add(code_name, report.coverage);
      return report;
    } catch (const NotSupported& reason) {
      add(code_name, Verdict::skipped, reason.what());
      return {};
    }
  }

  void add(const std::string& name, Verdict verdict, const std::string& detail) {
    result.checks.push_back(Check::of(label_, Check::Kind::audit, name, verdict, detail));
  }

  void add(const std::string& name, const Finding& finding) {
    add(name, finding.verdict, finding.detail);
    if (finding.harm > (result.fault ? result.fault->harm : Finding::Harm::none)) result.fault = finding;
  }

  void add(const RecordingReport& report) {
    for (const auto& [name, finding] : report.findings) add(name, finding);
  }

  void run(const std::string& name, audit::Report (*check)(const audit::Subject&),
           const audit::Subject& subject, Overlap overlap = Overlap::under_some_strategies) {
    if (result.fault) return;
    LongTask::announce("auditing the " + name);
    try {
      audit::Report report = check(subject);
      if (report.findings.empty() && !report.summary.empty()) add(name, Verdict::passed, report.summary);
      for (Finding& finding : report.findings) {
        if (overlap == Overlap::in_own_loop && finding.harm == Finding::Harm::if_reordered)
          finding.harm = Finding::Harm::always;
        add(name, finding);
      }
    } catch (const NotSupported& reason) {
      add(name, Verdict::skipped, reason.what());
    }
  }

  std::string label_;
  bool for_a_run_;
};

}  // namespace

Audit audit_case(const Registry& registry, const NamedCase& subject, const std::vector<Place>& places,
                 bool for_a_run) {
  const std::unique_ptr<Workload> reduced = subject.workload->reduced(Workload::Keeping::kinds_of_operation);
  if (!reduced && !subject.workload->describe().is_users()) return {};
  const Workload& workload = reduced ? *reduced : *subject.workload;

  std::vector<StrategyKind> kinds;
  for (const Place place : places) {
    const StrategyKind plain = plain_kind(registry, place);
    if (!refusal(plain, workload) && (!reduced || kinds.empty())) kinds.push_back(plain);
  }
  Auditor auditor(subject, for_a_run);
  for (const StrategyKind& plain : kinds) auditor.audit(workload, plain, &plain == &kinds.back());
  return std::move(auditor.result);
}

}  // namespace lockstep
