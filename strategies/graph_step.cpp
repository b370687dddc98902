#include <lockstep/strategies/device_strategy.hpp>
#include <lockstep/strategies/executable_cache.hpp>
#include <lockstep/strategies/factories.hpp>

namespace lockstep {
namespace {

/// One graph for a whole plan, and one executable for each set of buffers. New arguments update it.
class GraphStep final : public DeviceStrategy {
 public:
  using DeviceStrategy::DeviceStrategy;

  [[nodiscard]] std::optional<std::string> refusal(const Plan& plan) const override {
    return refusal_as_one_graph(plan);
  }

 private:
  void queue(const Plan& plan) override {
    Entry* entry = cache_.find([&](const Entry& one) { return one.plan == plan; });
    if (entry != nullptr) {
      ++counters_.cache_hits;
    } else {
      entry = &update_or_add(plan);
    }
    entry->exec.launch(stream_, counters_);
  }

  struct Entry {
    Plan plan;
    cuda::GraphExec exec;
  };

  Entry& update_or_add(const Plan& plan) {
    const cuda::Graph graph(merge({&plan, 1}), counters_, options().graph_build);
    Entry* entry =
        cache_.find([&](const Entry& one) { return one.exec.segment().same_buffers(graph.segment()); });
    if (entry == nullptr) return cache_.add({plan, {graph, counters_}}, counters_);
    if (!entry->exec.try_update(graph, counters_)) entry->exec = {graph, counters_};
    entry->plan = plan;
    return *entry;
  }

  ExecutableCache<Entry> cache_;
};

}  // namespace

std::unique_ptr<Strategy> make_graph_step(const Target& target, const StrategyOptions& options) {
  return std::make_unique<GraphStep>(target, options);
}

}  // namespace lockstep
