#include <lockstep/core/cuda/nvtx.hpp>
#include <lockstep/strategies/device_strategy.hpp>
#include <lockstep/strategies/executable_cache.hpp>
#include <lockstep/strategies/factories.hpp>
#include <lockstep/strategies/loops/loop_graph.hpp>
#include <lockstep/strategies/loops/until_graph.hpp>

namespace lockstep {
namespace {

/// A whole loop in one launch. A WHILE node repeats it until the device stops it or the cap is reached.
class GraphWhile final : public DeviceStrategy {
 public:
  using DeviceStrategy::DeviceStrategy;

  [[nodiscard]] std::optional<std::string> refusal(const Plan& plan) const override {
    return refusal_as_one_graph(plan);
  }

 private:
  void queue(const Plan& plan) override { queue_loop({{plan}, 1}); }

  void queue_loop(const Loop& loop) override {
    const NvtxRange range("loop");
    const cuda::LoopGraph* graph =
        cache_.find([&](cuda::LoopGraph& one) { return one.try_patch(loop, counters_); });
    if (graph == nullptr) graph = &cache_.add({loop, counters_}, counters_);
    graph->launch(stream_, counters_);
  }

  LoopOutcome run_until(const Loop& loop, const StopCondition& stop) override {
    if (loop.cycle.size() > cuda::UntilGraph::longest_cycle) return Strategy::run_until(loop, stop);
    const NvtxRange range("loop");
    cuda::UntilGraph* graph =
        with_stops_.find([&](const cuda::UntilGraph& one) { return one.runs(loop.cycle, stop); });
    if (graph != nullptr) {
      ++counters_.cache_hits;
    } else {
      graph = &with_stops_.add({loop.cycle, stop, counters_}, counters_);
    }
    return graph->run(loop.max_passes, stream_, counters_);
  }

  ExecutableCache<cuda::LoopGraph> cache_;
  ExecutableCache<cuda::UntilGraph> with_stops_;
};

}  // namespace

const StrategyFactory make_graph_while = construct<GraphWhile>;

}  // namespace lockstep
