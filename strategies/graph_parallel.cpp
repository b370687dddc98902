#include <lockstep/capture/described_steps.hpp>
#include <lockstep/core/cuda/graph.hpp>
#include <lockstep/ptx/functors.hpp>
#include <lockstep/strategies/device_strategy.hpp>
#include <lockstep/strategies/executable_cache.hpp>
#include <lockstep/strategies/factories.hpp>

namespace lockstep {
namespace {

/// A graph for each captured segment, with only the edges that its kernels' code needs. Those depend on no
/// value in memory, so they hold for as long as the arguments that give addresses stay the same.
class GraphParallel final : public SegmentGraphStrategy {
 public:
  using SegmentGraphStrategy::SegmentGraphStrategy;

  /// Reading the segments of a period is set-up. Reading more is what addresses that keep changing cost.
  [[nodiscard]] std::int64_t rehearsals() const override { return readings_; }

 private:
  /// Of small kernels, 16 side by side run a third faster than 8. More only take longer to launch.
  static constexpr std::size_t lanes = 16;
  static constexpr std::size_t most_in_a_period = 16;

  struct Entry {
    Segment given;
    std::string key;
    std::unique_ptr<cuda::Graph> source;  ///< kept, since patching refers to its nodes
    cuda::GraphExec exec;
  };

  void submit_graphed(const Segment& segment) override {
    ExecutableCache<Entry>& cache = caches_[segment];
    Entry* entry = cache.find([&](const Entry& one) { return one.given == segment; });
    if (entry != nullptr) {
      ++counters_.cache_hits;
    } else {
      entry = &patch_or_add(cache, segment);
    }
    entry->exec.launch(stream_, counters_);
  }

  Entry& patch_or_add(ExecutableCache<Entry>& cache, const Segment& segment) {
    ptx::Steps steps{ptx::memory_at(Place::device)};
    steps.operations = capture::described(segment, *steps.memory);
    std::string key = capture::key_of(steps.operations);
    Entry* entry =
        cache.find([&](const Entry& one) { return one.key == key && one.given.same_form(segment); });
    const Segment loose(
        segment.name(), segment.ops(),
        entry != nullptr ? entry->exec.segment().edges() : edges_for(segment, std::move(steps)));
    if (entry == nullptr && cache.size() < most_in_a_period) ++readings_;
    // Once the cache is full, the addresses are likely to keep changing.
    if (entry == nullptr && cache.size() == graph_cache_capacity)
      entry = cache.find([&](const Entry& one) { return one.exec.segment().same_form(loose); });
    if (entry == nullptr) {
      auto source = std::make_unique<cuda::Graph>(build(loose));
      cuda::GraphExec exec(*source, counters_);
      return cache.add({segment, std::move(key), std::move(source), std::move(exec)}, counters_);
    }
    entry->exec.patch(*entry->source, loose, counters_);
    std::tie(entry->given, entry->key) = std::pair(segment, std::move(key));
    return *entry;
  }

  Edges edges_for(const Segment& segment, ptx::Steps steps) {
    const auto overlaps = [](const Op& op) {
      return captured_node(op) != nullptr && captured_node(op)->starts_early;
    };
    if (std::ranges::any_of(segment.ops(), overlaps)) return segment.edges();
    const ptx::Analysis analysis(std::move(steps), ptx::Analysis::Values::of_arguments, 1);
    return analysis.dependencies(0, segment.ops().size(), lanes);
  }

  BySlot<ExecutableCache<Entry>> caches_;
  std::int64_t readings_ = 0;  ///< of the first few segments in each slot
};

}  // namespace

const StrategyFactory make_graph_parallel = construct<GraphParallel>;

}  // namespace lockstep
