#include <lockstep/core/cuda/nvtx.hpp>
#include <lockstep/core/error.hpp>
#include <lockstep/core/strategy.hpp>
#include <lockstep/core/support/stopwatch.hpp>

namespace lockstep {

void Strategy::accept(const Plan& plan) {
  if (const auto reason = refusal(plan)) throw NotSupported(*reason);
  prepare(plan);
}

void Strategy::submit(const Plan& plan) {
  accept(plan);
  queue(plan);
}

bool Strategy::accept(const Loop& loop) {
  if (loop.cycle.empty() || loop.max_passes <= 0) return false;
  for (const Plan& plan : loop.cycle) accept(plan);
  return true;
}

void Strategy::repeat(const Loop& loop) {
  if (accept(loop)) queue_loop(loop);
}

LoopOutcome Strategy::repeat_until(const Loop& loop, const StopCondition& stop) {
  return accept(loop) ? run_until(loop, stop) : LoopOutcome();
}

LoopOutcome Strategy::run_until(const Loop& loop, const StopCondition& stop) {
  LoopOutcome outcome;
  for (; outcome.passes < loop.max_passes && !outcome.stopped; ++outcome.passes) {
    const NvtxRange range("step");
    queue(loop.cycle[outcome.passes % loop.cycle.size()]);
    outcome.stopped = stop.test(read<std::byte>(stop.value).data());
  }
  return outcome;
}

void Strategy::queue_loop(const Loop& loop) {
  for (std::int64_t pass = 0; pass < loop.max_passes; ++pass) {
    const std::size_t index = pass % loop.cycle.size();
    if (index == 0 && loop.keep_going && read<std::int32_t>(*loop.keep_going).at(0) == 0) return;
    const NvtxRange range("step");
    queue(loop.cycle[index]);
  }
}

void Strategy::submit_to(CUstream_st* /*stream*/, const Plan& /*plan*/) {
  throw NotSupported("the strategy does not run on a CUDA stream");
}

double Strategy::time(const std::function<void()>& work) {
  const Stopwatch watch;
  work();
  wait();
  return watch.seconds();
}

std::optional<std::string> first_refused_call(const Plan& plan, bool (*accepts)(const Call::Body&),
                                              const char* complaint) {
  for (const Segment& segment : plan) {
    for (const Op* op : segment.calls()) {
      if (!accepts(*std::get<Call>(op->what).body)) return "operation '" + op->name + "' " + complaint;
    }
  }
  return std::nullopt;
}

std::unique_ptr<Strategy> StrategyKind::make() const {
  if (unavailable) throw NotSupported("strategy '" + name + "' is unavailable: " + *unavailable);
  return factory(target, options);
}

}  // namespace lockstep
