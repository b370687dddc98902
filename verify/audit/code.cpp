#include <fmt/ranges.h>

#include <lockstep/core/support/text.hpp>
#include <lockstep/ptx/hazards.hpp>
#include <lockstep/ptx/roles.hpp>
#include <lockstep/verify/audit/code.hpp>

namespace lockstep::audit {
namespace {

using Harm = Finding::Harm;

Finding warning_of(std::string text) { return {Harm::none, Verdict::warning, std::move(text)}; }

Finding finding_of_race(const ptx::Hazard& race, const Subject& subject) {
  constexpr const char* add_an_event = ". Make the later one wait for an event that follows the earlier one";
  const Description description = subject.workload.describe();
  if (!race.is_certain) return warning_of(race.text + ". Whether they do depends on the data");
  if (!race.reads) {
    if (description.origin == Origin::recorded && subject.steps > 0 && writes_differ(subject, race))
      return {Harm::always, Verdict::race, race.text + ", with another value" + add_an_event};
    return warning_of(race.text + ". That is harmless only if both write the same value");
  }
  if (description.is_adopted() || race.is_within_a_call)
    return {Harm::always, Verdict::race, race.text + add_an_event};
  return {Harm::if_reordered, Verdict::race,
          race.text + ". Name that memory in the ranges of both, or put a Barrier between them"};
}

Finding finding_of_blocks(const ptx::Hazard& race, Subject trial, const ptx::Analysis& analysis) {
  const Description description = trial.workload.describe();
  const std::string doubt =
      race.reads ? race.text : race.text + ". That is harmless only if all write the same value";
  if (description.is_adopted() && description.origin != Origin::recorded)
    trial.steps = std::max(trial.steps, analysis.steps().step_of(race.operation).number);
  if (description.has_tolerance || trial.steps == 0) return warning_of(doubt);
  constexpr std::int64_t steps_for_writes = 256;  // since their values may come to differ
  if (!race.reads) trial.steps = std::max(trial.steps, std::min(description.steps, steps_for_writes));
  if (!confirms_race_of_blocks(trial, analysis.operations()[race.operation].name))
    return warning_of(doubt + ". No trial has shown an effect");
  return {Harm::always, Verdict::race,
          race.text + (race.reads ? ". That changes what it computes: write to a second array"
                                  : ", with another value. Let one thread write it, or use an atomic")};
}

Finding finding_of(const ptx::Hazard& hazard, const Subject& subject, const ptx::Analysis& analysis) {
  const std::string& text = hazard.text;
  switch (hazard.kind) {
    case ptx::Hazard::Kind::race:
      return finding_of_race(hazard, subject);
    case ptx::Hazard::Kind::race_of_blocks:
      return finding_of_blocks(hazard, subject, analysis);
    case ptx::Hazard::Kind::out_of_bounds:
      if (hazard.reads) return warning_of(text + ". That is harmless only if the value is not used");
      return {Harm::always, Verdict::out_of_bounds,
              text + ". Check its guard and its grid against the size of the array"};
    case ptx::Hazard::Kind::unwritten_read:
      break;
  }
  return warning_of(text);
}

Finding coverage_of(const CodeReading& reading, bool has_trials) {
  constexpr std::size_t most_named = 3;
  const ptx::Analysis& analysis = *reading.analysis;
  std::set<std::string> kernels;
  std::map<std::string, std::string> reasons;
  bool has_read_any = false;
  for (const std::size_t operation : analysis.distinct()) {
    const std::string& name = analysis.operations()[operation].name;
    if (analysis.operations()[operation].launch() == nullptr) continue;
    kernels.insert(name);
    has_read_any = has_read_any || !analysis.of(operation).why_unread;
    if (!analysis.of(operation).are_known()) reasons.emplace(name, analysis.of(operation).why_unknown());
  }
  std::string text = fmt::format("the accesses of {} of {} are known for {}", kernels.size() - reasons.size(),
                                 counted(std::ssize(kernels), "kernel"), reading.steps);
  std::vector<std::string> others;
  for (const auto& [name, reason] : reasons) {
    if (others.size() < most_named) others.push_back(fmt::format("'{}' ({})", name, reason));
  }
  if (reasons.size() > most_named)
    others.push_back(fmt::format("{} more, which explain lists", reasons.size() - most_named));
  if (!others.empty())
    text += fmt::format("; only {} {}", has_trials ? "trials cover" : "the replay covers",
                        fmt::join(others, ", "));
  return {Harm::none, has_read_any || kernels.empty() ? Verdict::passed : Verdict::skipped, text};
}

/// With `is_certain`, only those that carry over whatever the data.
std::string arrays_outside_state(const CodeReading& reading, const std::vector<ptx::ArrayUse>& uses,
                                 bool is_certain) {
  const ptx::Analysis& analysis = *reading.analysis;
  ptx::ByteSet named;
  for (const RunArray& array : reading.state) {
    const auto start = reinterpret_cast<std::uintptr_t>(array.range.data());
    named |= ptx::ByteSet(start, start + array.range.bytes);
  }
  std::vector<std::string> missing;
  for (const ptx::ArrayUse& use : uses) {
    const ptx::ByteSet left = (is_certain ? use.carried.certain : use.carried.possible) - named;
    if (left.empty()) continue;
    const std::size_t writer = *std::ranges::find_if(analysis.distinct(), [&](std::size_t one) {
      return !analysis.of(one).why_unread && analysis.changed_by(one).meets(left);
    });
    missing.push_back(fmt::format(
        "{}{}, which {} writes{}", use.allocation->all().meets(named) ? "part of " : "", use.allocation->name,
        ptx::name_of(analysis, writer), analysis.operations()[writer].through(*use.allocation)));
  }
  return fmt::format("{}", fmt::join(missing, "; and "));
}

void add_footprints(const std::vector<ptx::ProvedPlan::Proof>& proofs, std::vector<Finding>& findings) {
  using enum ptx::ProvedPlan::Proof::Result;
  std::set<std::string> named;
  for (const auto& [operation, result, reason] : proofs) {
    if (result == holds || result == no_code || !named.insert(operation).second) continue;
    if (result == fails) {
      findings.push_back(
          {Harm::if_reordered, Verdict::wrong_footprint,
           fmt::format("operation '{}' {}; remove that footprint, and it is derived from the code", operation,
                       reason)});
    } else if (result == may_keep) {
      findings.push_back(
          warning_of(fmt::format("operation '{}' may read an element of {} or leave it as it is, so "
                                 "overwritten() is taken for own()",
                                 operation, reason)));
    } else {
      findings.push_back(warning_of(fmt::format(
          "the footprints of operation '{}' cannot be proved, so it is not fused: {}", operation, reason)));
    }
  }
}

}  // namespace

// A replay may take the last launches of a step with the next.
Subject CodeReport::for_trials(Subject subject, std::int64_t most_steps) const {
  subject.knows_accesses = knows_accesses;
  for (const std::int64_t step : racing_steps) {
    subject.suspect_plans.insert({step, step + 1});
    subject.steps = std::max(subject.steps, std::min(step + 2, most_steps));
  }
  return subject;
}

CodeReport code(const Subject& subject) {
  const Description description = subject.workload.describe();
  const CodeReading reading = read_code(subject.workload, subject.plain);
  const ptx::Analysis& analysis = *reading.analysis;
  const ptx::Hazards hazards = ptx::find_hazards(analysis);
  CodeReport report{.coverage = coverage_of(reading, description.origin != Origin::recorded),
                    .needs_trials = hazards.needs_trials || !reading.covers_all_steps,
                    .knows_accesses = std::ranges::all_of(
                        analysis.distinct(), [&](std::size_t one) { return analysis.of(one).are_known(); })};
  for (const ptx::Hazard& hazard : hazards.found) {
    report.findings.push_back(finding_of(hazard, subject, analysis));
    const std::int64_t first = description.origin == Origin::recorded ? analysis.steps().steps[0].number : 1;
    if (hazard.kind == ptx::Hazard::Kind::race)
      report.racing_steps.insert(analysis.steps().step_of(hazard.operation).number - first);
  }
  add_footprints(reading.footprints, report.findings);
  if (description.origin != Origin::adopted) return report;
  const std::vector<ptx::ArrayUse> uses = ptx::array_uses(analysis);
  report.missing_state = arrays_outside_state(reading, uses, false);
  if (const std::string certain = arrays_outside_state(reading, uses, true); !certain.empty())
    report.findings.push_back(
        warning_of("this carries over from step to step, but .state lacks it: " + certain));
  return report;
}

}  // namespace lockstep::audit
