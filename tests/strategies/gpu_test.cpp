// What only a GPU shows: large grids, exact counters, and the known ways in which graphs go wrong.
#include <future>
#include <set>

#include <lockstep/core/forwarding_strategy.hpp>
#include <lockstep/strategies/factories.hpp>
#include <lockstep/strategies/registry.hpp>
#include <lockstep/tests/support/gpu.hpp>
#include <lockstep/tests/support/gpu_limits.hpp>

#if LOCKSTEP_CUDA
#include <lockstep/core/cuda/graph.hpp>
#endif

namespace lockstep::test {
namespace {

const Registry& registry() {
  static const Registry instance;
  return instance;
}

}  // namespace

std::optional<std::string> why_no_subjects() { return registry().why_no_gpu(); }

std::vector<Subject> subjects() {
  std::vector<Subject> all;
  for (const StrategyKind& kind : registry().kinds()) {
    if (kind.target.place == Place::device && !kind.only_calls && !kind.target.fuses &&
        !kind.target.derives_edges && kind.target.user_code != UserCode::relaunched)
      all.push_back({kind, kind.unavailable.has_value()});
  }
  for (Subject& subject : all)
    subject.kind.target.processor = under_test_limits(subject.kind.target.processor);
  return all;
}

namespace {

// Every kernel once, small enough for compute-sanitizer.
using Sanitized = SubjectTest;

TEST_F(Sanitized, EveryStrategy) {
  expect_identical(seeded_case(0, 2, 40, cubic | damped | sourced), subjects());
}

TEST_F(Sanitized, EveryFusedKernel) {
  const std::vector<Subject> fused{{subject_kind("fused")}, {subject_kind("fused-step")}};
  for (const int points : {5, 601}) {
    for (Case spec : {seeded_case(0, 5, 5), seeded_case(0, 5, 5, sourced), seeded_case(0, 8, 5, damped),
                      seeded_case(-2, 5, 5, damped | sourced), seeded_case(1, 8, 5),
                      seeded_case(0, 5, 5, cubic), seeded_case(0, 6, 5, cubic | damped),
                      gaussian_case(0, 5, {{1, 1}}, cubic), gaussian_case(0, 5, {{2, 2}, {2, -2}}, cubic)}) {
      const Case sized = seeded_case(0, 0, points);
      spec.grid = sized.grid;
      spec.output = sized.output;
      expect_identical(spec, fused);
    }
  }
  for (Case spec : {seeded_case(0, 12, 150), seeded_case(0, 16, 13, cubic)}) {
    spec.steps = 1;
    expect_identical(spec, fused);
  }
}

TEST_F(Sanitized, EveryAdaptiveKernel) {
  for (Case spec : {seeded_case(0, 3, 301), seeded_case(0, 5, 301), seeded_case(0, 5, 301, sourced),
                    seeded_case(0, 7, 301, damped), seeded_case(1, 6, 301, sourced),
                    seeded_case(0, 4, 101, cubic), seeded_case(0, 16, 9, cubic)}) {
    spec.tolerance = 1e-4;
    spec.steps = 1;
    expect_identical(spec, {{subject_kind("fused-step")}});
  }
}

TEST_F(Gpu, LargeLinear) { expect_identical(seeded_case(0, 5, 50'001), subjects()); }
TEST_F(Gpu, LargeCubic) { expect_identical(seeded_case(0, 5, 50'001, cubic), subjects()); }
TEST_F(Gpu, LargeSourced) { expect_identical(seeded_case(-2, 5, 50'001, damped | sourced), subjects()); }

TEST_F(Gpu, LargeAtEverySpinWeight) {
  for (const int s : {-1, 1, 2}) expect_identical(seeded_case(s, 2, 50'001, sourced), subjects());
  expect_identical(seeded_case(0, 2, 50'001, cubic | damped | sourced), subjects());
}

// A step is six stage sums, six right-hand sides, and one kernel for the probes and the clock.
TEST_F(Gpu, CountersOfStream) {
  expect_counters(count("stream", linear).second, {.kernel_launches = 6550, .copies = 60});
  expect_counters(count("stream", cubic | damped | sourced).second, {.kernel_launches = 13'150});
}

TEST_F(Gpu, CountersOfGraph) {
  const auto [first, later] = count("graph", linear);
  EXPECT_LE(first.instantiations, 8);
  EXPECT_EQ(first.instantiations + first.cache_hits, first.graph_launches);
  expect_counters(later, {.kernel_launches = 70, .graph_launches = 60, .cache_hits = 60});

  const auto [first_sourced, later_sourced] = count("graph", sourced);
  EXPECT_EQ(first_sourced.instantiations, first.instantiations);
  expect_counters(later_sourced, {.kernel_launches = 190, .graph_launches = 60, .cache_hits = 60});
}

TEST_F(Gpu, CountersOfGraphUpdate) {
  for (const unsigned features : {unsigned{linear}, cubic | damped}) {
    const auto [first, later] = count("graph-update", features);
    EXPECT_EQ(first.instantiations, 1);
    EXPECT_EQ(first.updates_refused, 0);
    expect_counters(
        later, {.kernel_launches = 70, .graph_launches = 60, .graphs_built = 60, .updates_accepted = 60});
  }
}

TEST_F(Gpu, CountersOfTheFusedGrains) {
  expect_counters(count("fused", cubic | sourced).second, {.kernel_launches = 70});
  expect_counters(count("fused-step", sourced, {128, 1, 1}).second, {.kernel_launches = 10});
  expect_counters(count("fused-step", sourced, {128, 1, 4}).second, {.kernel_launches = 3});
}

TEST_F(Gpu, GraphCacheStaysBoundedOverTenThousandPairs) {
  const auto strategy = subject_kind("graph").make();
  std::vector<State> terms;
  std::vector<State> sums;
  for (int i = 1; i <= 100; ++i) {
    terms.push_back(filled(*strategy, i));
    sums.push_back(filled(*strategy, -i));
  }
  for (const State& term : terms) {
    for (const State& sum : sums) strategy->submit({add_to(sum, 1, term)});
  }
  const Counters counters = strategy->counters();
  EXPECT_EQ(counters.instantiations, 10'000);
  EXPECT_EQ(counters.instantiations - counters.cache_evictions, std::int64_t{graph_cache_capacity});
  for (int i = 1; i <= 100; ++i) expect_all(*strategy, sums[i - 1], 5050 - i);
}

TEST_F(Gpu, GraphCacheDropsTheLeastRecentlyUsed) {
  const auto strategy = subject_kind("graph").make();
  const State sum = filled(*strategy, 0);
  const State one = filled(*strategy, 1);
  for (int weight = 1; weight <= 100; ++weight)
    strategy->submit({add_to(sum, 0.5, one), add_to(sum, weight, one)});
  EXPECT_EQ(strategy->counters().cache_hits, 99);
  expect_all(*strategy, sum, 5100);
}

TEST_F(Gpu, DroppedBufferIsNeverReplayed) {
  for (const StrategyKind& kind : fine_kinds()) {
    SCOPED_TRACE(kind.name);
    const auto strategy = kind.make();
    const State sum = filled(*strategy, 0);
    for (const double value : {1, 10, 100}) {
      std::weak_ptr<Buffer> dropped;
      {
        const State term = filled(*strategy, value);
        dropped = term.range().buffer;
        strategy->submit({add_to(sum, 1, term)});
      }
      const bool keeps_executable = kind.name.starts_with("graph") && kind.name != "graph-rebuild";
      EXPECT_EQ(dropped.expired(), !keeps_executable) << "an executable keeps its buffers alive";
    }
    expect_all(*strategy, sum, 111);
  }
}

TEST_F(Gpu, RefusedUpdateInstantiatesOnceAndLeavesNoError) {
  const auto strategy = subject_kind("graph-update").make();
  const State sum = filled(*strategy, 0);
  const State one = filled(*strategy, 1);
  const Counters before = strategy->counters();
  for (const int nodes : {1, 1, 2, 2, 2}) strategy->submit({add_to(sum, 1, one, nodes)});
#if LOCKSTEP_CUDA
  EXPECT_EQ(cudaPeekAtLastError(), cudaSuccess);
#endif
  expect_counters(strategy->counters() - before, {.graph_launches = 5,
                                                  .graphs_built = 5,
                                                  .instantiations = 2,
                                                  .updates_accepted = 3,
                                                  .updates_refused = 1});
  expect_all(*strategy, sum, 8);
}

TEST_F(Gpu, EachLaunchSeesItsOwnScalar) {
  for (const StrategyKind& kind : fine_kinds()) {
    SCOPED_TRACE(kind.name);
    const auto strategy = kind.make();
    const State sum = filled(*strategy, 0);
    const State one = filled(*strategy, 1);
    for (int weight = 1; weight <= 1000; ++weight) strategy->submit({add_to(sum, weight, one)});
    expect_all(*strategy, sum, 500'500);
  }
}

TEST_F(Gpu, ThousandStepsOfASourceQueueWithNoWait) {
  Case spec = seeded_case(-2, 2, 64, damped | sourced);
  spec.dt = 1e-3;
  spec.steps = 1000;
  expect_identical(spec, subjects());
  for (const Subject& subject : subjects()) {
    if (subject.kind.unavailable) continue;
    const auto strategy = subject.kind.make();
    Evolution evolution(std::make_shared<Problem>(spec), *strategy);
    const Counters before = strategy->counters();
    evolution.advance(spec.steps);
    EXPECT_EQ(strategy->counters().host_waits, before.host_waits) << subject.kind.name;
  }
}

#if LOCKSTEP_CUDA
TEST_F(Gpu, GraphHasThePlansNodesAndBuildingItRunsNothing) {
  struct NodeCounter final : ForwardingStrategy {
    using ForwardingStrategy::ForwardingStrategy;
    void queue(const Plan& plan) override {
      Counters unused;
      for (const Segment& segment : plan) {
        for (const GraphBuild build : {GraphBuild::nodes, GraphBuild::capture}) {
          if (segment.graphed()) nodes.insert(cuda::Graph(segment, unused, build).node_count());
        }
      }
    }
    std::set<std::size_t> nodes;
  };
  for (const auto& [features, nodes] : {std::pair{linear, std::size_t{110}}, {cubic, 183}}) {
    NodeCounter counter(subject_kind("stream").make());
    Evolution(std::make_shared<Problem>(seeded_case(0, 5, 40, features)), counter).advance(1);
    EXPECT_EQ(counter.nodes, std::set{nodes});
  }
  const auto strategy = subject_kind("stream").make();
  const State sum = filled(*strategy, 3);
  Counters counters;
  const cuda::GraphExec exec(cuda::Graph(add_to(sum, 1, filled(*strategy, 1)), counters, GraphBuild::capture),
                             counters);
  expect_all(*strategy, sum, 3);
}
#endif

TEST_F(Gpu, TwoSolversOnTwoThreads) {
  std::array specs{seeded_case(0, 3, 300, cubic), seeded_case(-2, 3, 500, damped | sourced)};
  std::vector<std::future<void>> threads;
  for (Case& spec : specs) {
    spec.steps = 20;
    threads.push_back(std::async(std::launch::async, [&spec] {
      for (int round = 0; round < 3; ++round) expect_identical(spec, subjects());
    }));
  }
  for (auto& thread : threads) thread.get();
}

}  // namespace
}  // namespace lockstep::test
