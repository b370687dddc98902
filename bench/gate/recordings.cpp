#include <algorithm>

#include <fmt/format.h>

#include <lockstep/bench/gate/recordings.hpp>
#include <lockstep/core/cuda/device.hpp>
#include <lockstep/core/error.hpp>
#include <lockstep/core/support/text.hpp>
#include <lockstep/io/files.hpp>

namespace lockstep {
namespace {

constexpr const char* gpu_work = "GPU work";

/// Throws `EnvironmentError` or `NotSupported` if they cannot be compared.
GateOutcome compare_replays(GateRequest request, const RecordedPair& pair) {
  if (const auto reason = why_steps_differ(pair)) throw NotSupported(*reason);
  // The two cases need one name.
  const std::array<TemporaryFolder, 2> folders;
  const std::string file = "./" + pair.name + ".recording";
  for (const Role role : {base_role, head_role}) {
    std::filesystem::create_symlink(std::filesystem::absolute(request.programs[role]),
                                    folders[role].path() / file);
    request.folders[role] = folders[role].path();
  }
  request.job.cases = {file};
  request.job.strategies = {"graph"};
  request.job.overrides.insert(
      request.job.overrides.end(),
      {"recording.waits='drop'",
       fmt::format("recording.steps={}", std::min(pair.base.window.steps(), pair.head.window.steps()))});
  return run_gate(request);
}

}  // namespace

GateOutcome run_gate_on_recordings(GateRequest request, RecordedPair pair) {
  const GateOptions options = request.options;
  GateOutcome outcome;
  const auto give_up = [&](const Error& reason) {
    outcome = {.changes = {unjudged(pair.name, gpu_work, reason.what(), options)}};
    outcome.head.facts = {{"card", pair.head.gpu}};
  };
  const bool requires_gpu = request.job.require_gpu;
  try {
    outcome = compare_replays(std::move(request), pair);
    for (Change& change : outcome.changes) {
      change.strategy = gpu_work;
      if (!change.name.ends_with("/cold")) pair.gpu_seconds = change.before;
      if (pair.base.window.first_step != pair.head.window.first_step)
        change.notes.push_back(fmt::format("from step {} of base, and {} of head",
                                           with_commas(pair.base.window.first_step),
                                           with_commas(pair.head.window.first_step)));
    }
  } catch (const NotSupported& reason) {
    give_up(reason);
  } catch (const EnvironmentError& reason) {
    if (requires_gpu && try_select_device(0)) throw;
    give_up(reason);
  }
  std::ranges::move(compare_recorded_runs(pair, options), std::back_inserter(outcome.changes));
  if (std::ranges::count(outcome.changes, Verdict::not_compared, &Change::verdict) ==
      std::ssize(outcome.changes))
    throw EnvironmentError(
        "nothing of these two recordings could be compared; the gate says why without --allow incomplete");
  const bool is_open = std::ranges::any_of(outcome.changes, [](const Change& change) {
    return change.verdict == Verdict::inconclusive && change.high == 0;
  });
  outcome.method = trimmed(
      "GPU work is that of the recorded steps, replayed without the host; the other rows are of the whole "
      "runs. " +
      outcome.method);
  if (is_open) outcome.method += " --allow incomplete waives what could not be judged.";
  return outcome;
}

}  // namespace lockstep
