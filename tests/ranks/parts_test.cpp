// The parts that splitting is made of.
#include <cmath>
#include <numeric>

#include <lockstep/core/ranks/exchange.hpp>
#include <lockstep/core/ranks/placement.hpp>
#include <lockstep/core/ranks/shares.hpp>
#include <lockstep/tests/support/support.hpp>
#include <lockstep/tests/support/thread_ranks.hpp>

namespace lockstep::test {
namespace {

TEST(Halo, MovesItsWidthNextToTheOwnedPointsAndCannotBeCaptured) {
  const Slab slab{.owned = 4, .left = 3, .right = 3};
  std::vector<double> values(2 * 11);
  std::iota(values.begin(), values.end(), 0);
  const Array<double> array(Place::host, values);
  const Segment halo = halo_exchange(Ranks::alone(), {0, 0}, slab, 2, {array}, 11);
  const auto strategy = reference_kind().make();
  strategy->submit({halo});
  EXPECT_EQ(
      strategy->read<double>(array.range()),
      (std::vector<double>{0, 5, 6, 3, 4, 5, 6, 3, 4, 9, 10, 11, 16, 17, 14, 15, 16, 17, 14, 15, 20, 21}));
  ASSERT_NE(halo.uncapturable(), nullptr);
  EXPECT_EQ(halo.uncapturable()->name, "halo exchange by MPI");
}

TEST(Halo, IsRefusedInsideAWhileNode) {
  const Target loop{.loops_on_device = true};
  EXPECT_FALSE(exchange_refusal(Ranks::alone(), loop));
  EXPECT_TRUE(ThreadRanks::run(2, [&](const Ranks& ranks) { return exchange_refusal(ranks, loop); }));
}

TEST(Pieces, GiveTheHashAndTheFirstNanOfTheWhole) {
  const double nan = std::nan("");
  const Fields whole{{"x", 5, false, {{"a", {1, 2, 3, nan, nan}}, {"b", {}}, {"c", {nan, 7, 8, 9, 10}}}}};
  ThreadRanks::run(3, [&](const Ranks& ranks) {
    const Slab slab = Slab::of(5, ranks, 0);
    Fields share = whole;
    share[0].row_values = slab.owned;
    for (Field::Row& row : share[0].rows) {
      if (row.values.empty()) continue;
      const auto first = row.values.begin() + slab.first_owned;
      row.values = std::vector(first, first + slab.owned);
    }
    EXPECT_EQ(state_hash(ranks, share), state_hash(whole));
    EXPECT_EQ(find_not_finite(ranks, share).value().describe(share), "x, a, point 3 is nan");
  });
}

TEST(Placement, DividesTheGpusAndCoresOfEachHost) {
  const std::vector<Binding> bindings{{"a", 0x0f}, {"b", 0x0f}, {"a", 0xf0},
                                      {"a", 0x0f}, {"b", 0x10}, {"b", 0x10}};
  std::vector<std::pair<int, int>> placed;
  for (int rank = 0; rank < 6; ++rank) {
    const Placement placement = place_among(bindings, rank);
    placed.emplace_back(placement.on_host, placement.threads);
  }
  EXPECT_EQ(placed, (std::vector<std::pair<int, int>>{{0, 2}, {0, 4}, {1, 4}, {2, 2}, {1, 1}, {2, 1}}));
}

}  // namespace
}  // namespace lockstep::test
