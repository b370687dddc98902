#include <optional>

#include <lockstep/core/cuda/graph.hpp>
#include <lockstep/strategies/device_strategy.hpp>
#include <lockstep/strategies/factories.hpp>

namespace lockstep {
namespace {

/// Keeps one executable and patches it with each new graph.
class GraphUpdate final : public SegmentGraphStrategy {
 public:
  using SegmentGraphStrategy::SegmentGraphStrategy;

 private:
  [[nodiscard]] bool captures_each_time() const override { return true; }

  void submit_graphed(const Segment& segment) override {
    const cuda::Graph graph = build(segment);
    std::optional<cuda::UpdatableExec>& exec = execs_[segment];
    if (exec) {
      exec->update(graph, counters_);
    } else {
      exec.emplace(graph, counters_);
    }
    exec->launch(stream_, counters_);
  }

  BySlot<std::optional<cuda::UpdatableExec>> execs_;
};

}  // namespace

const StrategyFactory make_graph_update = construct<GraphUpdate>;

}  // namespace lockstep
