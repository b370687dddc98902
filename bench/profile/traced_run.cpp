#include <lockstep/bench/profile/findings.hpp>
#include <lockstep/bench/timing/choice.hpp>
#include <lockstep/capture/recording.hpp>
#include <lockstep/core/captured_node.hpp>
#include <lockstep/core/cuda/nvtx.hpp>
#include <lockstep/core/forwarding_strategy.hpp>
#include <lockstep/core/workload.hpp>

namespace lockstep {

TracedRun trace_run(const NamedCase& subject, const StrategyKind& kind, std::int64_t steps) {
  const NvtxRange whole((subject.name + "/" + kind.name).c_str());
  StrategyKind traced_kind = kind;
  if (kind.target.user_code == UserCode::called && !fuses_captured_launches(kind, *subject.workload))
    traced_kind.target.user_code = UserCode::unexamined;
  const auto strategy = traced_kind.make();
  const auto run = subject.workload->start(*strategy);
  const Description description = subject.workload->describe();
  // These build the graphs and load the kernels.
  run->advance(std::min<std::int64_t>(2, std::max(description.steps, description.verify_steps)));
  run->restart();
  if (kind.target.fuses) {  // it tunes and checks its code for each length of loop
    run->advance(steps);
    run->restart();
  }
  strategy->wait();
  TracedRun traced{subject.name, kind.name};
  traced.loops_on_device = kind.target.loops_on_device;
  const Counters before = strategy->counters();
  {
    const NvtxRange range(measured_range);
    run->advance(steps);
    strategy->wait();
  }
  traced.counters = strategy->counters() - before;
  traced.steps = run->stopped_after().value_or(steps);
  return traced;
}

void count_planned(const Workload& workload, const StrategyKind& plain, std::int64_t steps, TracedRun& run) {
  bool has_calls = false;
  Interceptor counter(plain, [&](const Plan& plan, Strategy& inner) {
    for (const Segment& segment : plan) {
      for (const Op& op : segment.ops()) run.planned_kernels += is_kernel(op) && !plain.target.fuses ? 1 : 0;
      has_calls = has_calls || !segment.calls().empty();
    }
    inner.submit(plan);
  });
  const auto counted = workload.start(counter);
  run.planned_kernels = 0;
  counted->advance(steps);
  counter.wait();
  const capture::Recording* recording =
      workload.describe().is_adopted() && !has_calls ? workload.recording() : nullptr;
  run.prepares_replays = recording != nullptr && recording->prepares_replays;
  run.has_calls = has_calls || run.prepares_replays;
}

}  // namespace lockstep
