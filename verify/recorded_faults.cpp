#include <algorithm>
#include <array>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <lockstep/core/support/text.hpp>
#include <lockstep/verify/recorded_faults.hpp>
#include <lockstep/verify/scatter.hpp>

namespace lockstep {
namespace {

using capture::Hazard;
using capture::Recording;
using CallFault = capture::SeenCalls::Fault;

Finding fault(Verdict verdict, std::string detail) {
  return {Finding::Harm::always, verdict, std::move(detail)};
}

Finding fault_of(const Hazard& hazard) {
  constexpr const char* fork_and_join =
      "fork any other stream from the given one with an event, and join it again";
  switch (hazard.kind) {
    case Hazard::Kind::escaping_kernel:
      return fault(Verdict::escapes,
                   fmt::format("{} launches '{}' on a stream that nothing orders with the given one, so "
                               "it races, and a graph would leave it out; {}",
                               hazard.subject, hazard.detail, fork_and_join));
    case Hazard::Kind::ran_while_captured:
      return fault(Verdict::escapes,
                   fmt::format("the state changed while the step was only being captured, so some of "
                               "its work is not on the given stream; {}",
                               fork_and_join));
    case Hazard::Kind::unjoined_stream:
      return fault(
          Verdict::escapes,
          "the step leaves work on a second stream that nothing waits for, so it races with the next "
          "step; before the step returns, make its own stream wait for that one, as with wait_stream");
    case Hazard::Kind::reused_host_memory:
      return fault(
          Verdict::host_memory_reused,
          fmt::format(
              "{} refills page-locked memory that {} may not have read yet; give each "
              "use its own buffer, pass the value as an argument of a kernel, or keep it on the device",
              hazard.subject, hazard.detail));
    case Hazard::Kind::reported: {
      const Verdict own = verdict_named(hazard.subject);
      return fault(status_of(own) == CheckStatus::failed ? own : Verdict::failed, hazard.detail);
    }
    case Hazard::Kind::threw:
      break;
  }
  return fault(Verdict::not_repeatable, hazard.detail);
}

/// The stream of a plan does not synchronise with the default stream.
std::optional<Finding> escape_from_plan(const Recording& recording) {
  for (const capture::UserCall& call : recording.calls) {
    if (call.seen.faults.contains(CallFault::uses_default_stream) && !call.seen.waits())
      return fault(Verdict::escapes,
                   fmt::format("operation '{}' races with the others: {}", call.name, call.seen.complaint()));
  }
  return std::nullopt;
}

/// A framework's step that cannot be captured leaves nothing to compare. The remedies are in its own terms.
Finding uncaptured_framework(const Recording& recording) {
  const auto& culprits = recording.calls.at(0).seen.culprits;
  for (const CallFault kind : {CallFault::waits, CallFault::blocks}) {
    if (!culprits.contains(kind)) continue;
    return fault(Verdict::waits,
                 fmt::format("the step {}. That waits for the GPU, as .item(), .cpu(), printing a tensor, "
                             "testing it with `if` and copying from the host all do, and no graph can hold "
                             "a wait: keep the value in a tensor on the GPU, and read it outside the step",
                             culprits.at(kind)));
  }
  if (!culprits.contains(CallFault::uses_default_stream))
    return fault(Verdict::not_captured, recording.not_captured.value());
  return fault(Verdict::escapes,
               fmt::format("the step {}, on the default stream, so a graph would leave that out; launch "
                           "it on the current stream",
                           culprits.at(CallFault::uses_default_stream)));
}

/// Empty if every array has changed.
std::string unchanged_arrays(const Recording& recording) {
  constexpr std::size_t most_named = 4;
  std::vector<std::string> names = recording.unchanged;
  if (names.empty()) return "";
  for (std::string& name : names) name = fmt::format("'{}'", name);
  if (const std::size_t count = names.size(); count > most_named) {
    names.resize(most_named);
    names.back() = fmt::format("and {} more", count - most_named + 1);
  }
  return fmt::format(
      "{} did not change in {}; if the step should update it, see that it does so in place, and does "
      "not rebind its name to a new tensor",
      fmt::join(names, ", "), counted(recording.expected.rbegin()->first, "step"));
}

std::string also_unchanged(const Recording& recording) {
  return recording.unchanged.empty() ? "" : ". Also, " + unchanged_arrays(recording);
}

/// A fault of the user's own loop that shows without another run.
std::optional<Finding> evident_fault(const Recording& recording) {
  if (auto escape = recording.origin < Origin::adopted ? escape_from_plan(recording) : std::nullopt)
    return escape;
  if (recording.hazard) return fault_of(*recording.hazard);
  if (recording.origin == Origin::framework && recording.not_captured) return uncaptured_framework(recording);
  if (const auto& frozen = recording.repetition.frozen_value) {
    return fault(Verdict::varies,
                 *frozen +
                     ". A graph would freeze that. The likely cause is a value on the host that "
                     "changes between steps, such as a Python float or index: keep it in a tensor "
                     "on the GPU, and update that in place" +
                     also_unchanged(recording));
  }
  if (const std::int64_t promised = recording.promised_period; promised > 0 && recording.steps.size() > 0) {
    const auto& pattern = recording.repetition.pattern;
    // A short case may end before its period does.
    if (!pattern || (promised % pattern->period != 0 && recording.steps.size() >= recording.enough_steps()))
      return fault(
          Verdict::varies,
          fmt::format("it promises a period of {}, but {}; correct the period, or leave it out", promised,
                      pattern ? fmt::format("its steps repeat with period {}", pattern->period)
                              : recording.repetition.variation));
  }
  if (!recording.has_variation() || recording.can_rewind) return std::nullopt;
  return fault(Verdict::not_repeatable,
               recording.repetition.variation +
                   ". Give .reset or .seek, so that it can start again from step 0, and set .varies");
}

/// The run of one step shifts any period that nothing puts back.
std::optional<Finding> difference_from_itself(const Recording& recording,
                                              const std::function<Fields(std::int64_t)>& state_after) {
  for (const auto& first_run : recording.expected) {
    const Outcome expected{first_run.second};
    const auto difference =
        Reference(expected, [&] { return Outcome{state_after(first_run.first)}; }).with_itself().difference;
    if (!difference) continue;
    const auto& [most_steps, last] = *recording.expected.rbegin();
    const std::array runs{last, state_after(most_steps), state_after(most_steps), state_after(most_steps)};
    return fault(
        Verdict::not_repeatable,
        fmt::format("two runs of {} from the same state differ at {}. Name every array that carries over in "
                    ".state, and put every host variable back in .reset{}{}",
                    counted(first_run.first, "step"), difference->describe(),
                    advice_on_scatter(runs, recording.origin == Origin::framework),
                    also_unchanged(recording)));
  }
  return std::nullopt;
}

std::string summary_of(const Recording& recording) {
  const capture::Steps& steps = recording.steps;
  if (steps.size() == 0) return "";
  const Call::Contents usual = steps.at(steps.size() / 2).contents();
  const std::string what =
      recording.origin < Origin::adopted
          ? counted(std::ranges::count_if(recording.calls, &capture::UserCall::is_recorded),
                    "launch operation")
          : counted(std::ssize(usual.kernels), "kernel") + " and " + counted(usual.copies, "other node");
  const auto& pattern = recording.repetition.pattern;
  std::string how = pattern ? fmt::format("repeat with period {}", pattern->period) : "vary";
  if (pattern && pattern->lead > 0) how += fmt::format(" after the first {}", pattern->lead);
  if (recording.repetition.has_padding) how += ", apart from bytes of structs that have no effect";
  if (!recording.covers_the_case && recording.promised_period > 0) how += ", as promised for the rest";
  return fmt::format("{}; steps {} to {} {}", what, with_commas(recording.first + 1),
                     with_commas(recording.first + steps.size()), how);
}

/// For a program whose own loop is right.
Finding of_sound_loop(const Recording& recording, const std::string& summary) {
  if (recording.has_variation() && !recording.declares_variation) {
    // It harms nothing, since the strategies that would freeze it refuse it.
    return {
        Finding::Harm::none, Verdict::varies,
        recording.repetition.variation + ". A graph would freeze that: " +
            (recording.origin >= Origin::adopted ? "set .varies, or keep the value on the device"
                                                 : "keep the value on the device, where Solver::step_number "
                                                   "counts the steps, or adopt the step with .varies")};
  }
  return {Finding::Harm::none, recording.not_captured ? Verdict::skipped : Verdict::passed,
          recording.not_captured.value_or(summary)};
}

}  // namespace

RecordingReport judge_recording(const Recording& recording,
                                const std::function<Fields(std::int64_t)>& state_after) {
  RecordingReport report{.summary = summary_of(recording)};
  if (recording.not_watched) {
    report.findings.push_back(
        {"CUDA calls",
         {Finding::Harm::none, Verdict::skipped,
          "escaping work and reused host memory may be missed, as " + *recording.not_watched}});
  }
  std::optional<Finding> found = evident_fault(recording);
  if (!found && recording.origin >= Origin::adopted) {
    Recording second;
    second.noting_hazards([&] { found = difference_from_itself(recording, state_after); });
    report.may_race = found && !recording.not_captured;
    if (second.hazard) found = fault_of(*second.hazard);
  }
  report.findings.emplace_back("captures", found.value_or(of_sound_loop(recording, report.summary)));
  if (!found && !recording.unchanged.empty())
    report.findings.push_back(
        {"state", {Finding::Harm::none, Verdict::warning, unchanged_arrays(recording)}});
  return report;
}

}  // namespace lockstep
