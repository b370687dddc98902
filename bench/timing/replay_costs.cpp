#include <algorithm>

#include <lockstep/bench/timing/replay_costs.hpp>
#include <lockstep/bench/timing/statistics.hpp>
#include <lockstep/bench/timing/trial.hpp>
#include <lockstep/capture/record/replay.hpp>
#include <lockstep/core/forwarding_strategy.hpp>
#include <lockstep/core/support/stopwatch.hpp>

namespace lockstep {
namespace {

/// Calls `take` to warm up, and then several times, while that takes little time.
template <class Take>
auto repetitions_of(const Take& take) {
  constexpr std::size_t most = 9;
  constexpr double most_seconds = 0.3;
  take();
  std::vector<decltype(take())> taken;
  for (const Stopwatch watch; taken.empty() || (taken.size() < most && watch.seconds() < most_seconds);)
    taken.push_back(take());
  return taken;
}

/// Each is the time between an event that is queued before the call, and one that is queued when it returns.
std::vector<double> seconds_of_sites(const StrategyKind& plain, const Workload& workload) {
  const record::Window& window = workload.replay()->run().window;
  std::vector<double> totals;
  auto next = window.operations.begin();
  Interceptor timer(plain, [&](const Plan& plan, Strategy& inner) {
    for (const Segment& segment : plan) {
      const auto submit = [&] { inner.submit({segment}); };
      if (segment.calls().empty()) {
        submit();
        continue;
      }
      next = std::find_if(next, window.operations.end(),
                          [](const record::Operation& one) { return one.site.has_value(); });
      totals[next++->site.value()] += inner.time(submit);
    }
  });
  const auto run = workload.start(timer);
  const auto repetitions = repetitions_of([&] {
    run->restart();
    totals.assign(window.sites.size(), 0);
    next = window.operations.begin();
    run->advance(window.steps());
    return totals;
  });
  std::vector<double> seconds;
  for (const record::Site& site : window.sites) {
    std::vector<double> taken(repetitions.size());
    std::ranges::transform(repetitions, taken.begin(), [&](const auto& one) { return one[seconds.size()]; });
    seconds.push_back((median(taken) + site.seconds) / static_cast<double>(window.steps()));
  }
  return seconds;
}

}  // namespace

ReplayCosts measure_replay_costs(const Registry& registry, const Workload& workload) {
  ReplayCosts costs;
  if (workload.replay()->run().window.sites.empty() || !workload.replay()->keeps_waits()) return costs;
  costs.sites = seconds_of_sites(plain_kind(registry, Place::device), workload);
  // That of the checks may hold pointers from another loading of the recording.
  const Outcome expected =
      Outcome::after(workload.describe().steps, workload, plain_kind(registry, Place::device));
  const std::unique_ptr<Workload> unbroken = workload.replay()->without_waits();
  Trial trial(*unbroken, registry.find("graph"));
  const double seconds =
      median(repetitions_of([&] { return trial.measure(trial.most_steps()).step_seconds(); }));
  const Agreement agreement = agreement_of(expected, Outcome::of(trial.run()));
  if (agreement.holds()) costs.without_waits = seconds;
  if (!agreement.holds()) costs.difference = agreement.complaint("plain replay");
  return costs;
}

}  // namespace lockstep
