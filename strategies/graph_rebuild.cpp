#include <lockstep/strategies/device_strategy.hpp>
#include <lockstep/strategies/factories.hpp>

namespace lockstep {
namespace {

/// Builds, instantiates and destroys a graph for each segment: the price of having no cache.
class GraphRebuild final : public SegmentGraphStrategy {
 public:
  using SegmentGraphStrategy::SegmentGraphStrategy;

 private:
  [[nodiscard]] bool captures_each_time() const override { return true; }

  void submit_graphed(const Segment& segment) override {
    cuda::GraphExec(build(segment), counters_).launch(stream_, counters_);
  }
};

}  // namespace

const StrategyFactory make_graph_rebuild = construct<GraphRebuild>;

}  // namespace lockstep
