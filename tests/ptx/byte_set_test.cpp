#include <random>
#include <set>

#include <gtest/gtest.h>

#include <lockstep/ptx/byte_set.hpp>

namespace lockstep::test {
namespace {

using Addresses = std::set<std::uint64_t>;

Addresses addresses_in(const ptx::ByteSet& set) {
  Addresses all;
  for (auto next = set.first_from(0); next; next = set.first_from(*next + 1)) all.insert(all.end(), *next);
  return all;
}

std::pair<ptx::ByteSet, Addresses> random_lattice(std::mt19937& random) {
  ptx::Lattice lattice{random() % 3000, 1 + random() % 9};
  Addresses all;
  for (std::uint64_t byte = 0; byte < lattice.bytes; ++byte) all.insert(lattice.first + byte);
  for (auto axes = random() % 4; axes > 0 && all.size() < 300; --axes) {
    const std::uint64_t stride = (random() % 40) << random() % 7,
                        count = 1 + random() % (random() % 3 == 0 ? 150 : 9);
    lattice.axes.push_back({stride, count});
    for (const std::uint64_t address : Addresses(all)) {
      for (std::uint64_t i = 1; i < count; ++i) all.insert(address + i * stride);
    }
  }
  return {ptx::ByteSet(lattice), all};
}

TEST(ByteSet, AgreesWithAPlainSet) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 600; ++trial) {
    const auto [a, in_a] = random_lattice(random);
    const auto [b, in_b] = random_lattice(random);
    ASSERT_EQ(addresses_in(a), in_a);
    Addresses either = in_a, both, only_a;
    either.insert(in_b.begin(), in_b.end());
    for (const std::uint64_t address : in_a) (in_b.contains(address) ? both : only_a).insert(address);
    ASSERT_EQ(addresses_in(a | b), either);
    ASSERT_EQ(addresses_in(a & b), both);
    ASSERT_EQ(addresses_in(a - b), only_a);
    ASSERT_EQ((a - b).empty(), only_a.empty());
    ASSERT_EQ(a.meets(b), !both.empty());
    ASSERT_EQ((a | b).size(), either.size());
    ASSERT_EQ((a | b).last(), *either.rbegin());
  }
}

TEST(ByteSet, HoldsATerabyteOfRowsInClosedForm) {
  constexpr std::uint64_t side = 1U << 18U, row = 16 * side;
  const ptx::ByteSet inner(ptx::Lattice{row + 16, 8, {{16, side - 2}, {row, side - 2}}}), all(0, row * side);
  EXPECT_EQ(inner.size(), 8 * (side - 2) * (side - 2));
  EXPECT_FALSE((all - inner).meets(inner));
  EXPECT_TRUE(((all - inner) | inner) == all);
}

}  // namespace
}  // namespace lockstep::test
