// The exchanges on one GPU: of a rank that is its own neighbour on both sides, and of ranks
// that share the GPU.
#include <numeric>

#include <lockstep/core/error.hpp>
#include <lockstep/core/ranks/device_link.hpp>
#include <lockstep/core/ranks/exchange.hpp>
#include <lockstep/tests/support/gpu.hpp>
#include <lockstep/tests/support/mpirun.hpp>

namespace lockstep::test {
namespace {

struct Ring final : Ranks {
  Ring() : Ranks(0, 1) {}
};

/// Each pass adds to every value and then exchanges, so a replay that moved nothing would show.
void expect_ring_turns(const Ranks& ranks, Strategy& strategy) {
  constexpr int passes = 10;
  const State values(Place::device, {1, length, length});
  std::vector<double> expected(length);
  std::iota(expected.begin(), expected.end(), 0);
  strategy.write(std::as_bytes(std::span(expected)), values.range());
  const Array<double> gathered(Place::device, length);
  strategy.repeat(
      {{{add_to(values, 1, filled(strategy, 100)),
         halo_exchange(ranks, {0, 0}, {.owned = 12, .left = 2, .right = 2}, 2, {values.values}, length),
         gather_from_ranks(ranks, values.values, gathered)}},
       passes});
  expected = {12, 13, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 2, 3};
  for (double& value : expected) value += 100 * passes;
  EXPECT_EQ(strategy.read<double>(gathered.range()), expected);
}

TEST_F(Gpu, NcclExchangesInsideACapturedGraph) {
  if (const auto reason = why_no_nccl()) GTEST_SKIP() << *reason;
  Ring ring;
  ring.device_link = connect_nccl(ring, {0, 0});
  expect_ring_turns(ring, *subject_kind("stream").make());
  for (const GraphBuild build : {GraphBuild::nodes, GraphBuild::capture}) {
    StrategyKind kind = subject_kind("graph-step");
    kind.options.graph_build = build;
    const auto strategy = kind.make();
    expect_ring_turns(ring, *strategy);
    const Counters counters = strategy->counters();
    EXPECT_EQ(counters.graph_launches, 10);
    EXPECT_EQ(counters.instantiations, 1);
    EXPECT_EQ(counters.calls + counters.kernel_launches, 0);
  }
}

TEST_F(Gpu, MpiExchangesBesideGraphsAndSaysThatItCannotBeCaptured) {
  for (const char* name : {"stream", "multi-stream", "graph"})
    expect_ring_turns(Ranks::alone(), *subject_kind(name).make());
  try {
    expect_ring_turns(Ranks::alone(), *subject_kind("graph-step").make());
    ADD_FAILURE() << "it was captured";
  } catch (const NotSupported& refusal) {
    EXPECT_TRUE(contains(refusal.what(), "'halo exchange by MPI' cannot be captured"));
  }
}

/// NCCL takes ranks of different NCCL_HOSTID for different hosts, so they may share a GPU,
/// and use its sockets.
class NcclRanks : public Mpirun {
 protected:
  void SetUp() override {
    Mpirun::SetUp();
    if (IsSkipped()) return;
    if (const auto reason = why_no_nccl()) GTEST_SKIP() << *reason;
  }

  testing::AssertionResult by_nccl(int status, int ranks, Words words, const std::string& prelude = ":") {
    words.insert(words.end(), {"--halo", "nccl"});
    return ranks_exit(status, ranks, words,
                      "export NCCL_HOSTID=host$rank NCCL_SOCKET_IFNAME=lo NCCL_NET=Socket; " + prelude);
  }
};

TEST_F(NcclRanks, GraphsAndFusedStepsWriteTheFileOfOneProcess) {
  const Words settings{"seed=1", "output.snapshot_every=7", "equation.lambda=0.01"};
  ASSERT_TRUE(exits(cli::success, run("whole.h5", settings, "cpu")));
  for (const auto& [ranks, strategy] : {std::pair{2, "graph-step"}, {5, "graph-step"}, {3, "fused-step"}}) {
    SCOPED_TRACE(fmt::format("{} on {} ranks", strategy, ranks));
    std::filesystem::remove("out.h5");
    ASSERT_TRUE(by_nccl(cli::success, ranks, run("out.h5", settings, strategy)));
    expect_same_files("out.h5", "whole.h5");
  }
}

// Each attempt has a new dt, so the exchange is captured again, and updates the executable.
TEST_F(NcclRanks, AnAdaptiveRunUpdatesItsGraph) {
  const Words settings{"seed=1", "time.tolerance=1e-6"};
  ASSERT_TRUE(exits(cli::success, run("whole.h5", settings, "cpu")));
  for (const char* build : {"nodes", "capture"}) {
    SCOPED_TRACE(build);
    Words words = run("out.h5", settings, "graph-step");
    words.insert(words.end(), {"--graph-build", build});
    std::filesystem::remove("out.h5");
    ASSERT_TRUE(by_nccl(cli::success, 3, words));
    expect_same_files("out.h5", "whole.h5");
  }
}

TEST_F(NcclRanks, EveryStrategyButGraphWhileIsIdentical) {
  for (const Words& words : {with({"verify", "jacobi-small"}, {"jacobi.tolerance=1e-2"}),
                             with({"verify", "case.toml"}, {"seed=1", "time.steps=5"})}) {
    ASSERT_TRUE(by_nccl(cli::success, 3, words));
    // Jacobi has nothing for cpu-tiled and fused-jit to fuse.
    EXPECT_EQ(times_said(" identical "), words[1] == "case.toml" ? 16 : 14) << out;
    EXPECT_FALSE(contains(out, "cannot be captured"));
    EXPECT_TRUE(contains(out, "a WHILE node cannot hold the halo exchange"));
  }
}

// The others are then waiting inside a kernel of NCCL's.
TEST_F(NcclRanks, OneThatFailsEndsAll) {
  const Words settings{"output.checkpoint_every=1"};
  ASSERT_TRUE(by_nccl(cli::bad_environment, 3, run("out.h5", settings, "graph-step"), planted(1, "throws")));
  EXPECT_TRUE(contains(out, "lockstep: rank 1: the planted fault"));
  expect_resumes_whole("out.h5", settings);
}

}  // namespace
}  // namespace lockstep::test
