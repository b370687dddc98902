#include <optional>

#include <lockstep/strategies/device_strategy.hpp>
#include <lockstep/strategies/factories.hpp>

namespace lockstep {
namespace {

/// Keeps one executable, and patches only the nodes whose arguments have changed.
class GraphNodeUpdate final : public SegmentGraphStrategy {
 public:
  using SegmentGraphStrategy::SegmentGraphStrategy;

 private:
  void submit_graphed(const Segment& segment) override {
    auto& [source, exec] = kept_[segment];
    if (exec && exec->segment().same_form(segment)) {
      exec->patch(*source, segment, counters_);
    } else {
      if (exec) ++counters_.updates_refused;
      exec.reset();
      exec.emplace(source.emplace(build(segment)), counters_);
    }
    exec->launch(stream_, counters_);
  }

  struct Kept {
    std::optional<cuda::Graph> source;  ///< kept, since patching refers to its nodes
    std::optional<cuda::GraphExec> exec;
  };
  BySlot<Kept> kept_;
};

}  // namespace

const StrategyFactory make_graph_node_update = construct<GraphNodeUpdate>;

}  // namespace lockstep
