#include <lockstep/strategies/device_strategy.hpp>
#include <lockstep/strategies/executable_cache.hpp>
#include <lockstep/strategies/factories.hpp>

namespace lockstep {
namespace {

/// One graph launch for each segment. Executables are cached by their buffers and arguments.
class CachedGraphs final : public SegmentGraphStrategy {
 public:
  using SegmentGraphStrategy::SegmentGraphStrategy;

 private:
  void submit_graphed(const Segment& segment) override {
    ExecutableCache<cuda::GraphExec>& cache = caches_[segment];
    const cuda::GraphExec* exec =
        cache.find([&](const cuda::GraphExec& one) { return one.segment() == segment; });
    if (exec != nullptr) {
      ++counters_.cache_hits;
    } else {
      exec = &cache.add({build(segment), counters_}, counters_);
    }
    exec->launch(stream_, counters_);
  }

  BySlot<ExecutableCache<cuda::GraphExec>> caches_;
};

}  // namespace

const StrategyFactory make_graph = construct<CachedGraphs>;

}  // namespace lockstep
