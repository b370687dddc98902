#include <random>
#include <set>

#include <gtest/gtest.h>

#include <lockstep/strategies/stream_schedule.hpp>

namespace lockstep::test {
namespace {

/// For each slot, those that are certain to be complete when it starts.
std::vector<std::set<int>> complete_before(const std::vector<StreamSlot>& slots) {
  std::vector<std::set<int>> before(slots.size());
  for (int slot = 0; slot < static_cast<int>(slots.size()); ++slot) {
    for (int earlier = 0; earlier < slot; ++earlier) {
      const std::vector<int>& waits = slots[slot].waits;
      const bool waited_for =
          slots[earlier].records && std::find(waits.begin(), waits.end(), earlier) != waits.end();
      if (!waited_for && slots[earlier].stream != slots[slot].stream) continue;
      before[slot].insert(earlier);
      before[slot].insert(before[earlier].begin(), before[earlier].end());
    }
  }
  return before;
}

TEST(StreamSchedule, KeepsEveryEdgeOfRandomGraphsBetweenItsForkAndItsJoin) {
  std::mt19937 random(7);
  for (int round = 0; round < 200; ++round) {
    Edges edges(1 + random() % 20);
    for (std::size_t op = 0; op < edges.size(); ++op) {
      for (int earlier = 0; earlier < static_cast<int>(op); ++earlier) {
        if (random() % 6 == 0) edges[op].push_back(earlier);
      }
    }
    const auto slots = schedule_streams(edges, 1 + round % 5);
    const auto before = complete_before(slots);
    ASSERT_EQ(slots.size(), edges.size() + 2);
    EXPECT_EQ(slots.front().stream, 0);
    EXPECT_EQ(slots.back().stream, 0);
    EXPECT_EQ(before.back().size(), slots.size() - 1);
    for (std::size_t op = 0; op < edges.size(); ++op) {
      EXPECT_TRUE(before[op + 1].contains(0));
      for (const int earlier : edges[op]) EXPECT_TRUE(before[op + 1].contains(earlier + 1));
    }
  }
}

TEST(StreamSchedule, LeavesAChainOnOneStreamAndSpreadsAFan) {
  for (const StreamSlot& slot : schedule_streams({{}, {0}, {1}, {2}}, 4)) {
    EXPECT_EQ(slot.stream, 0);
    EXPECT_FALSE(slot.records);
  }
  std::set<int> used;
  for (const StreamSlot& slot : schedule_streams({{}, {0}, {0}, {0}, {0}}, 4)) used.insert(slot.stream);
  EXPECT_EQ(used.size(), 4U);
}

}  // namespace
}  // namespace lockstep::test
