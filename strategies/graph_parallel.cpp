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

 private:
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
        entry != nullptr ? entry->exec.segment().edges() : edges_for(segment, key, std::move(steps)));
    // Once the cache is full, the addresses are likely to keep changing.
    if (entry == nullptr && cache.is_full())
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

  const Edges& edges_for(const Segment& segment, const std::string& key, ptx::Steps steps) {
    constexpr std::size_t most_kept = 4096;
    const auto overlaps = [](const Op& op) {
      return captured_node(op) != nullptr && captured_node(op)->starts_early;
    };
    if (std::ranges::any_of(segment.ops(), overlaps)) return segment.edges();
    if (edges_.size() > most_kept) edges_.clear();
    if (!edges_.contains(key)) {
      const ptx::Analysis analysis(std::move(steps), ptx::Analysis::Values::of_arguments);
      edges_[key] = analysis.dependencies(
          0, segment.ops().size(),
          std::getenv("LANES") ? std::atoi(std::getenv("LANES")) : Segment::graph_lanes);
    }
    return edges_[key];
  }

  BySlot<ExecutableCache<Entry>> caches_;
  std::unordered_map<std::string, Edges> edges_;
};

}  // namespace

const StrategyFactory make_graph_parallel = construct<GraphParallel>;

}  // namespace lockstep
