#include <lockstep/core/cuda/loop_graph.hpp>
#include <lockstep/core/cuda/nvtx.hpp>
#include <lockstep/strategies/device_strategy.hpp>
#include <lockstep/strategies/executable_cache.hpp>
#include <lockstep/strategies/factories.hpp>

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

  ExecutableCache<cuda::LoopGraph> cache_;
};

}  // namespace

std::unique_ptr<Strategy> make_graph_while(const Target& target, const StrategyOptions& options) {
  return std::make_unique<GraphWhile>(target, options);
}

}  // namespace lockstep
