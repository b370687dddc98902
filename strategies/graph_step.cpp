// The strategies that make one graph of one or more whole steps.
#include <lockstep/core/captured_node.hpp>
#include <lockstep/core/cuda/nvtx.hpp>
#include <lockstep/strategies/device_strategy.hpp>
#include <lockstep/strategies/executable_cache.hpp>
#include <lockstep/strategies/factories.hpp>

namespace lockstep {
namespace {

/// One graph for a whole plan, and one executable for each set of buffers or each transient form. New
/// arguments update it.
class GraphStep : public DeviceStrategy {
 public:
  using DeviceStrategy::DeviceStrategy;

  [[nodiscard]] std::optional<std::string> refusal(const Plan& plan) const override {
    return refusal_as_one_graph(plan);
  }

 protected:
  virtual void finish(cuda::Graph& /*graph*/) {}

  void queue(const Plan& plan) final {
    Entry* entry = cache_.find([&](const Entry& one) { return one.plan == plan; });
    if (entry != nullptr) {
      ++counters_.cache_hits;
    } else {
      entry = &update_or_add(plan);
    }
    entry->exec.launch(stream_, counters_);
  }

 private:
  struct Entry {
    Plan plan;
    cuda::UpdatableExec exec;
  };

  Entry& update_or_add(const Plan& plan) {
    cuda::Graph graph(merge({&plan, 1}), counters_, options().graph_build);
    finish(graph);
    const Segment& wanted = graph.segment();
    Entry* entry = cache_.find([&](const Entry& one) {
      return is_transient(wanted) ? one.exec.segment().same_form(wanted)
                                  : one.exec.segment().same_buffers(wanted);
    });
    if (entry == nullptr) return cache_.add({plan, {graph, counters_}}, counters_);
    entry->exec.update(graph, counters_);
    entry->plan = plan;
    return *entry;
  }

  ExecutableCache<Entry> cache_;
};

/// Several passes of a loop in one graph, which saves the gap between two graphs.
class GraphBatch : public GraphStep {
 public:
  using GraphStep::GraphStep;

 private:
  static constexpr std::size_t most_nodes = 512;

  void queue_loop(const Loop& loop) final {
    if (loop.keep_going) return Strategy::queue_loop(loop);
    Plan cycle;
    for (const Plan& plan : loop.cycle) cycle.insert(cycle.end(), plan.begin(), plan.end());
    std::size_t nodes = 0;
    for (const Segment& segment : cycle) nodes += segment.ops().size();
    std::int64_t left = loop.max_passes;
    // Three sizes leave few launches over, and few graphs to build.
    for (const std::int64_t cycles : {16, 4, 1}) {
      const std::int64_t passes = cycles * std::ssize(loop.cycle);
      if (left < passes || cycles * nodes > most_nodes) continue;
      Plan batch;
      for (std::int64_t i = 0; i < cycles; ++i) batch.insert(batch.end(), cycle.begin(), cycle.end());
      for (; left >= passes; left -= passes) {
        const NvtxRange range("loop");
        queue(batch);
      }
    }
    Strategy::queue_loop({loop.cycle, left});
  }
};

/// Each kernel is scheduled while those ahead of it run, and waits for them on the device.
class GraphPdl final : public GraphBatch {
 public:
  using GraphBatch::GraphBatch;

  [[nodiscard]] std::optional<std::string> refusal(const Plan& plan) const override {
    const auto reason = GraphBatch::refusal(plan);
    return reason ? reason : cuda::dependent_launch_refusal(plan);
  }

 private:
  void finish(cuda::Graph& graph) override { graph.make_edges_programmatic(); }
};

}  // namespace

const StrategyFactory make_graph_batch = construct<GraphBatch>;
const StrategyFactory make_graph_pdl = construct<GraphPdl>;
const StrategyFactory make_graph_step = construct<GraphStep>;

}  // namespace lockstep
