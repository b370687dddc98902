#include <complex>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <lockstep/core/cuda/device_memory.hpp>
#include <lockstep/core/difference.hpp>
#include <lockstep/core/memory_map.hpp>
#include <lockstep/core/snapshot.hpp>
#include <lockstep/core/support/host.hpp>
#include <lockstep/core/support/sha256.hpp>
#include <lockstep/tests/support/support.hpp>

namespace lockstep::test {
namespace {

using Memory = SubjectTest;

TEST_F(Memory, SnapshotSeesAnyOneByteChangeAndRestoresIt) {
  const auto strategy = subjects().front().kind.make();
  // On a GPU the larger ones stay there. The odd sizes and offsets are compared byte by byte.
  for (const std::size_t bytes : {std::size_t{5}, std::size_t{3} << 20U, (std::size_t{3} << 20U) + 3}) {
    const std::vector<std::uint8_t> start(bytes + 8, 7);
    const Array<std::uint8_t> a(strategy->target().place, start);
    const Array<std::uint8_t> b(strategy->target().place, start);
    const Snapshot saved({a.range(0, bytes), b.range(1, bytes)});
    for (const std::size_t at : {std::size_t{0}, bytes / 2, bytes - 1}) {
      for (const std::size_t changed : {0, 1}) {
        EXPECT_TRUE(saved.is_current());
        strategy->write(std::array{std::byte{8}}, (changed == 0 ? a : b).range(at + changed, 1));
        EXPECT_FALSE(saved.is_current());
        EXPECT_TRUE(saved.is_current(1 - changed));
        saved.restore();
      }
    }
    EXPECT_EQ(strategy->read<std::uint8_t>(a.range()), start);
    EXPECT_EQ(strategy->read<std::uint8_t>(b.range()), start);
  }
}

template <class T>
void expect_large_fields_as_on_the_host(Place place) {
  std::vector<T> values(3 * Field::values_in_part + 5, T(1));
  const auto both = [&] {
    const auto bytes = std::as_bytes(std::span(values));
    Fields kept = read_fields({{"x", ElementType::of<T>(), Array<T>(place, values).range()}});
    EXPECT_NE(kept[0].snapshot, nullptr);
    return std::array{std::move(kept),
                      Fields{Field::of_array("x", ElementType::of<T>(), {bytes.begin(), bytes.end()})}};
  };
  const auto before = both();
  EXPECT_EQ(state_hash(before[0]), state_hash(before[1]));
  EXPECT_EQ(before[0][0].array(), before[1][0].array());
  EXPECT_FALSE(first_not_finite(before[0]));
  for (const Fields& same : both()) EXPECT_FALSE(first_difference(before[0], same));

  values[Field::values_in_part + 1] = T(2);
  values.back() = T(std::numeric_limits<float>::infinity());
  const auto after = both();
  EXPECT_EQ(first_not_finite(after[0]).value(), first_not_finite(after[1]).value());
  const std::string expected = first_difference(before[1], after[1]).value().describe();
  EXPECT_TRUE(contains(expected, "2 differing values"));
  for (const Fields& other : after)
    EXPECT_EQ(first_difference(before[0], other).value().describe(), expected);
}

TEST_F(Memory, ALargeFieldInASnapshotIsComparedAndHashedAsOneOnTheHost) {
  expect_large_fields_as_on_the_host<float>(subjects().front().kind.target.place);
  expect_large_fields_as_on_the_host<std::complex<float>>(subjects().front().kind.target.place);
}

TEST_F(Memory, ALargeFieldIsHeldToItsTolerance) {
  std::vector<float> values(3 * Field::values_in_part + 5, 100);
  const auto fields = [&] {
    Fields read = read_fields({{"x", ElementType::of<float>(),
                                Array<float>(subjects().front().kind.target.place, values).range()}});
    read[0].tolerance = {.relative = 0.01};
    return read;
  };
  const Fields expected = fields();
  values[3] = 100.25F;
  values[2 * Field::values_in_part] = 100.5F;
  EXPECT_FALSE(first_difference(expected, fields()));
  EXPECT_TRUE(contains(largest_deviation(expected, fields()).value().describe(), "by up to 0.5 (50"));
  for (const float wrong : {102.0F, std::numeric_limits<float>::quiet_NaN()}) {
    values.back() = wrong;
    EXPECT_EQ(first_difference(expected, fields()).value().where,
              fmt::format("x, index {}", values.size() - 1));
  }
}

TEST_F(Memory, TheGpusDigestsAreSha256) {
  if (subjects().front().kind.target.place == Place::host) GTEST_SKIP() << "it needs a GPU";
  std::vector<std::uint8_t> values(2 * device_memory::digested_bytes);
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = i * i % 251;
  const Array<std::uint8_t> array(Place::device, values);
  for (const std::size_t offset : {0, 1}) {
    for (const std::size_t tail : {1, 55, 56, 63, 64, 1000}) {
      const auto bytes =
          std::as_bytes(std::span(values)).subspan(offset, device_memory::digested_bytes + tail);
      const auto digests = device_memory::digests_of(array.range().data() + offset, bytes.size());
      ASSERT_EQ(digests.size(), 2U);
      EXPECT_EQ(fmt::format("{:08x}", fmt::join(digests[0], "")),
                Sha256().add(bytes.first(bytes.size() - tail)).finish());
      EXPECT_EQ(fmt::format("{:08x}", fmt::join(digests[1], "")), Sha256().add(bytes.last(tail)).finish());
    }
  }
}

TEST_F(Memory, AStateThatFitsNowhereIsComparedByItsDigests) {
  if (subjects().front().kind.target.place == Place::host) GTEST_SKIP() << "it needs a GPU";
  const std::size_t count = device_memory::free_bytes() / 20 / sizeof(float);
  const Array<float> x(Place::device, count);
  device_memory::fill(x.range().data(), 0, x.range().bytes);
  const auto to_compare = [&] {
    const MemoryShare little({.of_host = 1'000'000});
    return read_fields({{"x", ElementType::of<float>(), x.range()}}, SavedFor::comparison);
  };
  const Fields zeros = to_compare();
  EXPECT_FALSE(zeros[0].has_values());
  EXPECT_FALSE(first_difference(zeros, to_compare()));
  const Snapshot start({x.range()});

  const std::size_t piece = device_memory::digested_bytes / sizeof(float);
  device_memory::fill(x.range(5 * piece + 7, 1).data(), 0xff, sizeof(float));
  EXPECT_TRUE(contains(first_difference(zeros, to_compare()).value().describe(),
                       fmt::format("index {}, or up to", 5 * piece)));
  EXPECT_TRUE(contains(first_not_finite(to_compare()).value(), fmt::format("index {} is", 5 * piece + 7)));
  EXPECT_FALSE(start.is_current());
  start.restore();
  EXPECT_TRUE(to_compare()[0].has_values());  // it shares the copy of the start
  EXPECT_FALSE(first_difference(zeros, to_compare()));
}

TEST_F(Memory, MapGivesSharedBytesToTheFirstArrayThatNamesThem) {
  const Array<double> whole(subjects().front().kind.target.place, 10);
  MemoryMap map(whole.place());
  map.add({whole.range(2, 3), "middle"});
  map.add({whole.range()});
  const Regions regions = map.all();
  ASSERT_EQ(regions.size(), 3U);
  EXPECT_EQ(regions[0]->range, whole.range(0, 2));
  EXPECT_EQ(regions[1]->describe(), "'middle'");
  EXPECT_EQ(regions[2]->range, whole.range(5, 5));

  const auto holds = [&](std::uintptr_t word) {
    return map.has_address_in(std::as_bytes(std::span(&word, 1)));
  };
  EXPECT_FALSE(holds(regions[0]->start() - 1));
  EXPECT_TRUE(holds(regions[0]->start()));
  EXPECT_TRUE(holds(regions[2]->end()));
  EXPECT_FALSE(holds(regions[2]->end() + 1));

  const Op op{"kernel", Kernel{.args = argument_bytes(whole.data() + 3)}, {whole.range(9, 1)}};
  EXPECT_EQ(map.reached_by({&op}), (Regions{regions[1], regions[2]}));
}

}  // namespace
}  // namespace lockstep::test
