// Each way to launch does what its name says, and refuses by name what it cannot do.
#include <lockstep/core/error.hpp>
#include <lockstep/solver/jacobi/solve.hpp>
#include <lockstep/tests/support/gpu.hpp>
#include <lockstep/tests/support/small_kernels.hpp>

#if LOCKSTEP_CUDA
#include <lockstep/core/cuda/device.hpp>
#include <lockstep/core/cuda/launch.hpp>
#include <lockstep/core/cuda/stream.hpp>
#endif

namespace lockstep::test {
namespace {

#define SKIP_WITHOUT(name) \
  if (const auto reason = subject_kind(name).unavailable) GTEST_SKIP() << *reason

// Ten steps are 60 right-hand sides of 108 kernels and a copy, and 70 other kernels.
TEST_F(Gpu, CountersOfStreamPdl) {
  SKIP_WITHOUT("stream-pdl");
  expect_counters(count("stream-pdl", linear).second,
                  {.kernel_launches = 6550, .copies = 60, .dependent_launches = 6550});
}

// Three other streams each wait for the fork and for the barrier, and are waited for by the
// barrier and the join.
TEST_F(Gpu, CountersOfMultiStream) {
  expect_counters(count("multi-stream", linear).second,
                  {.kernel_launches = 6550, .copies = 60, .stream_waits = 720});
}

TEST_F(Gpu, CountersOfGraphRebuild) {
  expect_counters(count("graph-rebuild", linear).second,
                  {.kernel_launches = 70, .graph_launches = 60, .graphs_built = 60, .instantiations = 60});
}

// All 109 nodes change at two stages of a step. At the other four x stays, and so do the 72 derivatives.
TEST_F(Gpu, CountersOfGraphNodeUpdate) {
  const auto [first, later] = count("graph-node-update", linear);
  EXPECT_EQ(first.instantiations, 1);
  expect_counters(
      later, {.kernel_launches = 70, .graph_launches = 60, .updates_accepted = 60, .nodes_patched = 3660});
}

// The first step has built the graph from one buffer to the other; the second builds the way back.
TEST_F(Gpu, CountersOfGraphStep) {
  expect_counters(count("graph-step", sourced).second,
                  {.graph_launches = 10, .graphs_built = 1, .instantiations = 1, .cache_hits = 9});
}

TEST_F(Gpu, CountersOfGraphWhile) {
  SKIP_WITHOUT("graph-while");
  expect_counters(count("graph-while", sourced).second,
                  {.graph_launches = 1, .graphs_built = 1, .instantiations = 1});
}

// 37 passes are two graphs of 16, one of 4 and one of 1.
TEST_F(Gpu, CountersOfGraphBatchAndGraphPdl) {
  for (const char* name : {"graph-batch", "graph-pdl"}) {
    SKIP_WITHOUT(name);
    const auto strategy = subject_kind(name).make();
    const State sum = filled(*strategy, 0);
    const Loop loop{{{add_to(sum, 1, filled(*strategy, 1), 2)}}, 37};
    const Counters before = strategy->counters();
    strategy->repeat(loop);
    expect_counters(strategy->counters() - before,
                    {.graph_launches = 4, .graphs_built = 3, .instantiations = 3, .cache_hits = 1});
    expect_all(*strategy, sum, 74);
  }
}

TEST_F(Gpu, GraphStepUpdatesItsExecutablesWhenDtChanges) {
  Case spec = seeded_case(0, 2, 70);
  spec.tolerance = 1e-7;
  const auto strategy = subject_kind("graph-step").make();
  Evolution evolution(std::make_shared<Problem>(spec), *strategy);
  evolution.advance(2);
  const Field warm_up = evolution.take_observations().back();
  const Counters start = strategy->counters();
  evolution.advance(10);
  const Counters added = strategy->counters() - start;
  const Field later = evolution.take_observations().back();

  // Each side has an executable, which needs an update when its dt is not that of its last launch.
  std::array<double, 2> last_dt{};
  std::int64_t updates = 0;
  std::size_t side = 0;
  for (const Field* attempts : {&warm_up, &later}) {
    updates = 0;
    for (std::size_t k = 0; k < attempts->row_values; ++k) {
      updates +=
          std::exchange(last_dt.at(side), attempts->rows[1].values[k]) != attempts->rows[1].values[k] ? 1 : 0;
      if (attempts->rows[2].values[k] <= 1) side = 1 - side;
    }
  }
  const auto launches = static_cast<std::int64_t>(later.row_values);
  EXPECT_GT(updates, 0);
  expect_counters(added, {.graph_launches = launches,
                          .graphs_built = updates,
                          .updates_accepted = updates,
                          .cache_hits = launches - updates,
                          .host_waits = launches});
}

TEST_F(Gpu, HostDecidesWhenJacobiStopsUnderStreamAndGraph) {
  for (const char* name : {"stream", "graph"}) {
    for (const auto& [every, checks] : {std::pair{1, 27}, {4, 8}}) {
      const auto strategy = subject_kind(name).make();
      jacobi::Solve solve({.unknowns = 5000, .check_every = every}, *strategy);
      const Counters before = strategy->counters();
      solve.advance(500);
      EXPECT_EQ((strategy->counters() - before).host_waits, checks) << name;
    }
  }
}

TEST_F(Gpu, GraphWhileSolvesInOneLaunchAndTakesANewOmegaLive) {
  SKIP_WITHOUT("graph-while");
  const auto strategy = subject_kind("graph-while").make();
  jacobi::Solve solve({.unknowns = 5000}, *strategy);
  Counters before = strategy->counters();
  solve.advance(500);
  expect_counters(strategy->counters() - before,
                  {.graph_launches = 1, .graphs_built = 1, .instantiations = 1});
  EXPECT_EQ(solve.progress().iterations, 26);

  solve.set_omega(0.7);
  solve.restart();
  before = strategy->counters();
  solve.advance(500);
  expect_counters(strategy->counters() - before,
                  {.graph_launches = 1, .updates_accepted = 1, .nodes_patched = 2});
  EXPECT_GE(solve.progress().iterations, 1.2 * 26);
  EXPECT_LE(solve.progress().iterations, 2 * 26);

  const auto reference = reference_kind().make();
  jacobi::Solve expected({.unknowns = 5000, .omega = 0.7}, *reference);
  expected.advance(500);
  EXPECT_TRUE(same_bits(Outcome::of(expected), Outcome::of(solve)));
}

// Nothing runs before the first capture, so that in a process of its own every first use falls inside one.
TEST_F(Gpu, CapturedGraphsGiveTheBitsOfPlainLaunches) {
  std::vector<Subject> capturing;
  for (StrategyKind kind : fine_kinds()) {
    kind.options.graph_build = GraphBuild::capture;
    if (kind.name.starts_with("graph")) capturing.insert(capturing.begin(), {kind});
  }
  const NamedCase mlp = built_in_catalog().load("mlp");
  for (const Subject& subject : capturing) {
    if (mlp.workload->refusal(subject.kind.target)) break;  // built without cuBLAS
    const Outcome captured = Outcome::after(3, *mlp.workload, subject.kind);
    EXPECT_TRUE(same_bits(Outcome::after(3, *mlp.workload, subject_kind("stream")), captured))
        << subject.kind.name;
  }
  expect_identical(seeded_case(0, 3, 300, cubic | sourced), capturing);
}

#if LOCKSTEP_CUDA
/// Does what `op` does, where the plan cannot see it, and then `also`.
Call hidden_in_a_call(
    const Op& op, bool capturable = true,
    const std::function<void(cudaStream_t)>& also = [](cudaStream_t) {}) {
  const auto enqueue = [op, also](cudaStream_t stream) {
    Counters unused;
    cuda::launch(op, stream, unused);
    also(stream);
  };
  return Call({enqueue, {}, capturable});
}

void expect_cluster_sizes_followed(const StrategyKind& kind, bool in_a_call) {
  const auto strategy = kind.make();
  const State sum = filled(*strategy, 0);
  double expected = 0;
  for (const std::uint32_t cluster : {1, 2, 4, 1}) {
    const Kernel kernel =
        tile_kernel(AddClusterSize{sum.values.data()}, {.blocks = length, .cluster = cluster});
    Op add{"add", kernel, {}, {sum.range()}};
    if (in_a_call) add.what = hidden_in_a_call(add);
    strategy->repeat({{{Segment("add", {add}, Segment::Launch::graphed)}}, 3});
    expect_all(*strategy, sum, expected += 3 * cluster);
  }
}

TEST_F(Gpu, EveryStrategyFollowsAChangeOfClusterSize) {
  if (current_device().code_capability < 90) GTEST_SKIP() << "it needs compute capability 9.0";
  for (StrategyKind kind : fine_kinds()) {
    if (kind.name == "fused-jit") continue;  // it has nothing to fuse here
    for (const GraphBuild build : {GraphBuild::nodes, GraphBuild::capture}) {
      kind.options.graph_build = build;
      for (const bool in_a_call : {false, true}) {
        SCOPED_TRACE(kind.name + (build == GraphBuild::capture ? ", captured" : "") +
                     (in_a_call ? ", in a call" : ""));
        if (in_a_call && kind.name.ends_with("-pdl")) continue;  // they need a kernel of the plan
        expect_cluster_sizes_followed(kind, in_a_call);
      }
    }
  }
}

/// Adds `term` to `sum`, then does the same inside a call, followed there by `also`.
Plan with_call(const State& sum, const State& term, bool capturable,
               const std::function<void(cudaStream_t)>& also) {
  const Op add = add_to(sum, 1, term).ops()[0];
  return {Segment("with a call",
                  {add, {"my call", hidden_in_a_call(add, capturable, also), {term.range()}, {sum.range()}}},
                  Segment::Launch::graphed)};
}

/// Those whose names start with `refusers` must name the call and run nothing; the others must run it all.
void expect_refused_by(const std::string& refusers, bool capturable,
                       const std::function<void(cudaStream_t)>& also) {
  for (const StrategyKind& kind : fine_kinds()) {
    SCOPED_TRACE(kind.name);
    const auto strategy = kind.make();
    const State sum = filled(*strategy, 0);
    std::string refusal;
    try {
      strategy->repeat({{with_call(sum, filled(*strategy, 1), capturable, also)}, 3});
    } catch (const NotSupported& error) {
      refusal = error.what();
    }
    EXPECT_EQ(refusal.find("'my call'") != std::string::npos, kind.name.starts_with(refusers)) << refusal;
    EXPECT_EQ(cudaPeekAtLastError(), cudaSuccess);
    expect_all(*strategy, sum, refusal.empty() ? 6 : 0);
  }
}

void wait_on(cudaStream_t stream) { LOCKSTEP_CUDA_CHECK(cudaStreamSynchronize(stream)); }

TEST_F(Gpu, CallRunsUnderEveryStrategy) {
  expect_refused_by("none", true, [](cudaStream_t) {});
}
TEST_F(Gpu, CallThatCannotBeCapturedIsRefusedByName) { expect_refused_by("graph", false, wait_on); }
TEST_F(Gpu, CallThatBreaksItsCaptureIsRefusedByName) { expect_refused_by("graph", true, wait_on); }

TEST_F(Gpu, HostNodeInAWhileBodyIsRefusedByName) {
  expect_refused_by("graph-while", true, [](cudaStream_t stream) {
    LOCKSTEP_CUDA_CHECK(cudaLaunchHostFunc(
        stream, [](void*) {}, nullptr));
  });
}
#endif

}  // namespace
}  // namespace lockstep::test
