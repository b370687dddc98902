#include <lockstep/core/captured_node.hpp>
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
    ExecutableCache<cuda::UpdatableExec>& cache = caches_[segment];
    const bool is_updated = is_transient(segment);
    cuda::UpdatableExec* exec = cache.find([&](const cuda::UpdatableExec& one) {
      return is_updated ? one.segment().same_form(segment) : one.segment() == segment;
    });
    if (exec == nullptr) {
      exec = &cache.add({build(segment), counters_}, counters_);
    } else if (is_updated) {
      exec->update(build(segment), counters_);
    } else {
      ++counters_.cache_hits;
    }
    exec->launch(stream_, counters_);
  }

  BySlot<ExecutableCache<cuda::UpdatableExec>> caches_;
};

}  // namespace

const StrategyFactory make_graph = construct<CachedGraphs>;

}  // namespace lockstep
