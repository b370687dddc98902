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

  void submit(const Plan& plan) override { repeat({{plan}, 1}); }

  void repeat(const Loop& loop) override {
    if (loop.cycle.empty() || loop.max_passes <= 0) return;
    const NvtxRange range("loop");
    const cuda::LoopGraph* graph =
        cache_.find([&](cuda::LoopGraph& one) { return one.try_patch(loop, counters_); });
    if (graph == nullptr) graph = &cache_.add({loop, counters_}, counters_);
    graph->launch(stream_, counters_);
  }

 private:
  ExecutableCache<cuda::LoopGraph> cache_;
};

}  // namespace

std::unique_ptr<Strategy> make_graph_while(const Target& target) {
  return std::make_unique<GraphWhile>(target);
}

}  // namespace lockstep
