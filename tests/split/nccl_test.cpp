// The exchanges on a GPU, with one rank that is its own neighbour on both sides.
#include <numeric>

#include <lockstep/core/error.hpp>
#include <lockstep/core/split/device_link.hpp>
#include <lockstep/core/split/exchange.hpp>
#include <lockstep/tests/support/gpu.hpp>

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
    kind.target.graph_build = build;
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

}  // namespace
}  // namespace lockstep::test
