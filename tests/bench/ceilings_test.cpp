#include <lockstep/bench/timing/ceilings.hpp>
#include <lockstep/bench/timing/graph_costs.hpp>
#include <lockstep/tests/support/support.hpp>

namespace lockstep::test {
namespace {

TEST(Ceilings, TheLongestOfThreeTimesIsTheFloor) {
  const Ceilings ceilings{.bytes_per_second = 8, .fmas_per_second = 4, .launch_seconds = 0.5};
  const auto bound = [&](double bytes, double instructions, double launches) {
    const Floor found = floor_of(ceilings, {bytes, instructions}, launches);
    return std::pair(found.bound_by, found.seconds);
  };
  EXPECT_EQ(bound(24, 8, 4), std::pair(std::string("memory"), 3.0));
  EXPECT_EQ(bound(24, 16, 4), std::pair(std::string("FP64"), 4.0));
  EXPECT_EQ(bound(24, 16, 10), std::pair(std::string("launches"), 5.0));
}

TEST(GraphCosts, AGraphPaysOnceItsReplaysHaveSavedItsMaking) {
  GraphCosts costs{.plain = 10, .build = 5, .instantiate = 20, .replay = 4};
  EXPECT_EQ(costs.break_even(), 5);
  costs.replay = costs.plain;
  EXPECT_EQ(costs.break_even(), std::nullopt);
}

}  // namespace
}  // namespace lockstep::test
