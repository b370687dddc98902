#include <lockstep/core/cuda/nvtx.hpp>
#include <lockstep/core/error.hpp>
#include <lockstep/core/strategy.hpp>
#include <lockstep/core/support/stopwatch.hpp>

namespace lockstep {

void Strategy::repeat(const Loop& loop) {
  if (loop.cycle.empty()) return;
  for (std::int64_t pass = 0; pass < loop.max_passes; ++pass) {
    const std::size_t index = pass % loop.cycle.size();
    if (index == 0 && loop.keep_going && read<std::int32_t>(*loop.keep_going).at(0) == 0) return;
    const NvtxRange range("step");
    submit(loop.cycle[index]);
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

std::unique_ptr<Strategy> StrategyKind::make() const {
  if (unavailable) throw NotSupported("strategy '" + name + "' is unavailable: " + *unavailable);
  return factory(target);
}

}  // namespace lockstep
