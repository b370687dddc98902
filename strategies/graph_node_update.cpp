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
    if (exec_ && exec_->segment().same_form(segment)) {
      exec_->patch(*source_, segment, counters_);
    } else {
      if (exec_) ++counters_.updates_refused;
      exec_.reset();
      exec_.emplace(source_.emplace(build(segment)), counters_);
    }
    exec_->launch(stream_, counters_);
  }

  std::optional<cuda::Graph> source_;  ///< kept, since patching refers to its nodes
  std::optional<cuda::GraphExec> exec_;
};

}  // namespace

const StrategyFactory make_graph_node_update = construct<GraphNodeUpdate>;

}  // namespace lockstep
