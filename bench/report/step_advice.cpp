#include <algorithm>
#include <cmath>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <lockstep/bench/report/step_advice.hpp>
#include <lockstep/bench/report/table.hpp>
#include <lockstep/bench/timing/grouped_rows.hpp>
#include <lockstep/core/support/text.hpp>

namespace lockstep {
namespace {

using record::RecordedRun;
using record::Site;

/// The sites that have one description.
struct HostCall {
  Site site;
  double count = 0, bytes = 0, seconds = 0;  ///< in a step
  bool is_pageable = false;
};

const char* remedy_for(const HostCall& call, const record::Window& window) {
  switch (call.site.kind) {
    case Site::Kind::wait:
      if (call.site.host_may_read) return "Use the value on the GPU, or read it less often";
      if (window.has_shared_memory)
        return "Needed only if the host then uses page-locked or managed memory, a timer or MPI";
      return window.has_several_streams ? "Order the streams with events, unless it serves a timer or MPI"
                                        : "Delete it, unless it serves a timer or MPI";
    case Site::Kind::copy_to_host:
      return "Use the data on the GPU, or copy it less often";
    case Site::Kind::copy_to_device:
      return !call.is_pageable ? "Use cudaMemcpyAsync"
                               : "Make the data on the GPU, or copy it from page-locked memory";
    case Site::Kind::allocation:
    case Site::Kind::release:
      return "Allocate once, before the loop";
    default:
      return "Do its work in a kernel";
  }
}

/// The costliest first. `seconds` has an entry for each site, or none.
Table table_of_calls(const record::Window& window, const std::vector<double>& seconds) {
  std::map<std::string, HostCall> by_name;
  std::vector<HostCall*> of_site;
  for (const Site& site : window.sites) {
    HostCall& call = by_name.try_emplace(site.describe(), HostCall{site}).first->second;
    call.site.host_may_read = call.site.host_may_read || site.host_may_read;
    if (!seconds.empty()) call.seconds += seconds[of_site.size()];
    of_site.push_back(&call);
  }
  for (const record::Operation& operation : window.operations) {
    if (!operation.site) continue;
    HostCall& call = *of_site[*operation.site];
    ++call.count;
    call.bytes += static_cast<double>(operation.transfer.bytes());
    call.is_pageable = call.is_pageable || operation.transfer.is_pageable();
  }
  std::vector<HostCall> calls;
  for (const auto& [name, call] : by_name) {
    if (call.count > 0) calls.push_back(call);
  }
  std::ranges::stable_sort(calls, std::greater(), &HostCall::seconds);
  Table table;
  if (!calls.empty())
    table.push_back({"Call of the host", "Calls/step", "us/step", "Copies", "Host reads", "To remove it"});
  for (const HostCall& call : calls)
    table.push_back(
        {call.site.describe(), figure(call.count / static_cast<double>(window.steps())),
         seconds.empty() ? "" : figure(1e6 * call.seconds),
         call.bytes == 0 ? "" : in_bytes(call.bytes / call.count) + (call.is_pageable ? ", pageable" : ""),
         call.site.host_may_read                                          ? "yes"
         : call.site.kind == Site::Kind::wait && window.has_shared_memory ? "maybe"
                                                                          : "no",
         remedy_for(call, window)});
  return table;
}

std::string own_time_of(const RecordedRun& run) {
  if (run.step_seconds == 0) return "The program's own loop was too short to time.";
  return fmt::format(
      "The program's own loop took {} us a step on the {}, while it was traced; {} us of that was outside "
      "CUDA's calls, which a replay leaves out.",
      figure(1e6 * run.step_seconds), run.gpu, figure(1e6 * run.host_seconds));
}

std::string step_of(const RecordedRun& run) {
  const auto launches = std::ranges::count_if(run.window.operations, [](const record::Operation& one) {
    return one.kind == record::Operation::Kind::kernel;
  });
  std::string text =
      fmt::format("A step starts at {}. Kernels in a step: {}.", run.step_start,
                  figure(static_cast<double>(launches) / static_cast<double>(run.window.steps())));
  std::vector<std::string> periods;
  for (const record::Period& period : run.periods)
    periods.push_back(fmt::format("{} ({:.0f}%)", period.launches, std::floor(100 * period.match)));
  if (periods.size() > 1)
    text += fmt::format(" The launches repeat after {}; --period chooses.", fmt::join(periods, ", "));
  return text;
}

std::string graphs_of(const RecordedRun& run) {
  std::int64_t graphs = 0, variants = 0;
  for (const record::Form& form : run.forms) {
    graphs += form.graphs;
    variants += form.graphs * form.variants;
  }
  const bool varies = std::ranges::any_of(run.forms, &record::Form::varies);
  return fmt::format("{} {}{}{}.",
                     run.forms.size() == 1
                         ? "All steps make the same calls, and need"
                         : fmt::format("The steps make {} sequences of calls, which need", run.forms.size()),
                     run.steps_without_form > 0 ? "more than " : "", counted(graphs, "graph"),
                     varies              ? ", with updates for arguments that change"
                     : variants > graphs ? fmt::format(" with updates, or up to {} without", variants)
                                         : "");
}

std::string changes_of(const RecordedRun& run) {
  constexpr std::size_t most = 4;
  if (run.changes.empty()) return "No argument of a kernel changes.";
  std::vector<std::string> changes;
  for (const record::Change& change : run.changes) {
    // The instances of a template may share a name.
    if (const std::string text = run.describe(change);
        changes.size() < most && std::ranges::count(changes, text) == 0)
      changes.push_back(text);
  }
  if (run.changes.size() > changes.size())
    changes.push_back(fmt::format("and {} more", run.changes.size() - changes.size()));
  return fmt::format("Arguments that change: {}.", fmt::join(changes, "; "));
}

StepAdvice describe_step(const std::string& subject, const RecordedRun& run,
                         const std::vector<double>& seconds) {
  StepAdvice advice{subject, {own_time_of(run), step_of(run)}, table_of_calls(run.window, seconds)};
  if (!run.forms.empty()) advice.sentences.insert(advice.sentences.end(), {graphs_of(run), changes_of(run)});
  return advice;
}

}  // namespace

StepAdvice advice_on(const std::string& subject, const RecordedRun& run) {
  return describe_step(subject, run, {});
}

StepAdvice advice_on(const std::string& group, const RecordedRun& run, const Results& results,
                     const ReplayCosts& costs) {
  StepAdvice advice = describe_step(group, run, costs.sites);
  const GroupedRows rows(results);
  // The program's own time has the host's work in it, which no graph removes.
  const auto time_of = [plain = rows.find(group, "stream")](double seconds) {
    if (plain == nullptr) return figure(1e6 * seconds) + " us";
    const double saved = plain->time.median - seconds;
    return fmt::format("{} us, which is {} us {} than plain replay", figure(1e6 * seconds),
                       figure(1e6 * std::abs(saved)), saved < 0 ? "more" : "less");
  };
  std::vector<std::string> times;
  const std::vector<const Row*> ranked = rows.ranked(group);
  const auto graph =
      std::ranges::find_if(ranked, [](const Row* row) { return row->strategy.starts_with("graph"); });
  if (graph != ranked.end())
    times.push_back(fmt::format("With graphs{} ({}), a step takes {}.",
                                advice.calls.empty() ? "" : " between the host's calls", (*graph)->strategy,
                                time_of((*graph)->time.median)));
  const auto idle_waits = std::ranges::count_if(
      run.window.operations, [&](const record::Operation& one) { return run.window.guards_nothing(one); });
  if (idle_waits > 0 && rows.find(group, "fused-jit") != nullptr)
    times.push_back(
        fmt::format("fused-jit leaves out the waits that guard nothing, {} in a step. --set "
                    "recording.waits=drop does so for all strategies.",
                    figure(static_cast<double>(idle_waits) / static_cast<double>(run.window.steps()))));
  if (costs.without_waits)
    times.push_back(
        fmt::format("With no waits, it takes {}. That is a bound: it has the host's decisions built in.",
                    time_of(*costs.without_waits)));
  if (!costs.difference.empty())
    times.push_back("With no waits it is not timed, since " + costs.difference + ".");
  advice.sentences.insert(advice.sentences.begin() + 1, times.begin(), times.end());
  return advice;
}

std::string to_text(const StepAdvice& advice) {
  return fmt::format("\nAdvice for {}:\n- {}\n{}", advice.subject, fmt::join(advice.sentences, "\n- "),
                     advice.calls.empty() ? "" : "\n" + to_columns(advice.calls, {1, 2}));
}

}  // namespace lockstep
