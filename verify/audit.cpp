#include <algorithm>

#include <fmt/format.h>

#include <lockstep/core/error.hpp>
#include <lockstep/verify/audit.hpp>
#include <lockstep/verify/audit/audits.hpp>

namespace lockstep {
namespace {

class Auditor {
 public:
  Auditor(const NamedCase& subject, bool for_a_run) : label_(subject.label()), for_a_run_(for_a_run) {}

  void audit(const Workload& workload, const StrategyKind& plain, bool is_last_place) {
    const Description description = workload.describe();
    const bool on_gpu = plain.target.place == Place::device;
    const bool is_adopted = workload.as<HasAdoptedStep>() != nullptr;
    const auto* foreign = workload.as<HasForeignCode>();
    const StepSurvey survey = foreign != nullptr && on_gpu ? foreign->survey() : StepSurvey();
    if (!survey.may_race) judge(survey, is_adopted);
    if (survey.warning && !result.fault) add("state", *survey.warning);

    // The second step is the first to find in scratch what another has left there.
    const std::int64_t most = is_adopted || (for_a_run_ && description.needs_audit)
                                  ? description.steps
                                  : std::max(description.steps, description.verify_steps);
    const std::int64_t few = std::min<std::int64_t>(most, 2);
    const std::int64_t many =
        on_gpu && description.needs_audit
            ? std::clamp(std::max(description.verify_steps, survey.steps_of_all_forms), few, most)
            : few;
    if (!is_adopted) {
      run("ranges under " + plain.name, audit::ranges, {workload, plain, few});
      if (!on_gpu)
        run("footprints", audit::footprints, {workload, plain, few, description.needs_audit && !for_a_run_});
      if (is_last_place) run("scratch", audit::scratch, {workload, plain, many});
      if (is_last_place) run("races", audit::races, {workload, plain, many});
    }
    if (survey.summary.empty()) return;
    StrategyKind itemized = plain;
    itemized.target.foreign_code = ForeignCode::itemized;
    const std::int64_t all_phases =
        std::clamp<std::int64_t>(std::min<std::int64_t>(survey.steps_of_all_forms, 16) + 1, few, most);
    run("dependent launches", audit::dependent_launches, {workload, itemized, all_phases});
    run(is_adopted ? "races" : "races of kernels", audit::races, {workload, itemized, many}, true);
    // A race that has already shown itself is named. Only if there is none is the state to blame.
    if (survey.may_race && !result.fault) {
      result.checks.clear();
      judge(survey, is_adopted);
    }
  }

  Audit result;

 private:
  void add(const std::string& name, Check::Status status, const std::string& verdict,
           const std::string& detail) {
    result.checks.push_back({label_, Check::Kind::audit, name, status, verdict, detail});
  }

  void add(const std::string& name, const Finding& finding) {
    const bool is_fault = finding.harm != Finding::Harm::none;
    add(name, is_fault ? Check::Status::failed : Check::Status::passed, finding.verdict, finding.detail);
    if (is_fault && (!result.fault || finding.harm > result.fault->harm)) result.fault = finding;
  }

  void judge(const StepSurvey& survey, bool is_adopted) {
    const char* name = "captures";
    result.captures = survey.summary;
    if (survey.not_watched)
      add("CUDA calls", Check::Status::skipped, "skipped",
          "escaping work and reused host memory may be missed, as " + *survey.not_watched);
    if (survey.fault) return add(name, *survey.fault);
    if (survey.not_repeatable)
      return add(name, {Finding::Harm::always, "NOT REPEATABLE", *survey.not_repeatable});
    if (survey.variation && !survey.declares_variation) {
      // It ends nothing, since the strategies that would freeze it refuse it.
      return add(name, Check::Status::failed, "VARIES",
                 *survey.variation + ". A graph would freeze that: " +
                     (is_adopted ? "set .varies, or keep the value on the device"
                                 : "keep the value on the device, where Solver::step_number counts the "
                                   "steps, or adopt the step with .varies"));
    }
    if (survey.not_captured) return add(name, Check::Status::skipped, "skipped", *survey.not_captured);
    if (!survey.summary.empty()) add(name, Check::Status::passed, "passed", survey.summary);
  }

  /// With `own_loop_overlaps`, no strategy runs the operations in turn.
  void run(const std::string& name, audit::Report (*check)(const audit::Subject&),
           const audit::Subject& subject, bool own_loop_overlaps = false) {
    if (result.fault) return;
    try {
      audit::Report report = check(subject);
      if (report.findings.empty() && !report.summary.empty())
        add(name, Check::Status::passed, "passed", report.summary);
      for (const std::string& suggestion : report.suggestions)
        add(name, Check::Status::passed, "suggestion", suggestion);
      for (Finding& finding : report.findings) {
        if (own_loop_overlaps && finding.harm == Finding::Harm::if_reordered)
          finding.harm = Finding::Harm::always;
        add(name, finding);
      }
    } catch (const NotSupported& reason) {
      add(name, Check::Status::skipped, "skipped", reason.what());
    }
  }

  std::string label_;
  bool for_a_run_;
};

}  // namespace

StrategyKind plain_kind(const Registry& registry, Place place) {
  StrategyKind kind = registry.find(place == Place::host ? "cpu" : "stream");
  kind.options.team_index.reset();
  return kind;
}

Audit audit_case(const Registry& registry, const NamedCase& subject, const std::vector<Place>& places,
                 bool for_a_run) {
  const auto* reducible = subject.workload->as<HasReducedCase>();
  if (reducible == nullptr && !subject.workload->describe().needs_audit) return {};
  const std::shared_ptr<const Workload> workload =
      reducible != nullptr ? reducible->reduced(HasReducedCase::Keeping::kinds_of_operation)
                           : subject.workload;
  std::vector<StrategyKind> kinds;
  for (const Place place : places) {
    const StrategyKind plain = plain_kind(registry, place);
    if (!refusal(plain, *workload) && (reducible == nullptr || kinds.empty())) kinds.push_back(plain);
  }
  Auditor auditor(subject, for_a_run);
  for (const StrategyKind& plain : kinds) auditor.audit(*workload, plain, &plain == &kinds.back());
  return std::move(auditor.result);
}

}  // namespace lockstep
