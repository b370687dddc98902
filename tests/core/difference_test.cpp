#include <cmath>

#include <lockstep/core/difference.hpp>
#include <lockstep/tests/support/support.hpp>

namespace lockstep::test {
namespace {

TEST(Differences, AreReportedInTheArraysOwnType) {
  const auto between = [](auto a, auto b) {
    const auto field = [](auto value) {
      const auto bytes = std::as_bytes(std::span(&value, 1));
      return Fields{Field::of_array("x", ElementType::of<decltype(value)>(), {bytes.begin(), bytes.end()})};
    };
    EXPECT_NE(state_hash(field(a)), state_hash(field(b)));
    return first_difference(field(a), field(b)).value_or(Difference()).describe();
  };
  EXPECT_TRUE(contains(between(1.0F, std::nextafter(1.0F, 2.0F)),
                       "expected 0x3f800000 (1), got 0x3f800001 (1.0000001), 1 ULP apart"));
  EXPECT_TRUE(contains(between(-3, 4), "expected -3, got 4;"));
  EXPECT_TRUE(
      contains(between(INT64_MAX, INT64_MAX - 1), "expected 9223372036854775807, got 9223372036854775806;"));
  EXPECT_TRUE(contains(between(std::array<char, 3>{1, 2, 3}, std::array<char, 3>{1, 2, 4}),
                       "index 0, byte 2: expected 0x03"));
}

TEST(Differences, AToleranceNeverCoversANanAnInfinityOrAnInteger) {
  const auto agree = [](auto a, auto b) {
    const auto field = [](auto value) {
      return Fields{{"x",
                     1,
                     false,
                     {{"", {static_cast<double>(value)}}},
                     "index",
                     ElementType::of<decltype(value)>(),
                     {},
                     true,
                     Tolerance{0.1, 1}}};
    };
    return !first_difference(field(a), field(b));
  };
  EXPECT_TRUE(agree(10.0, 12.0));
  EXPECT_FALSE(agree(10.0, 12.1));
  EXPECT_FALSE(agree(10, 11));
  for (const double odd : {std::nan(""), HUGE_VAL}) {
    EXPECT_TRUE(agree(odd, odd));
    EXPECT_FALSE(agree(odd, 1.0));
    EXPECT_FALSE(agree(1.0, odd));
  }
}

}  // namespace
}  // namespace lockstep::test
