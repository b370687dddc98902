// `verify` and `bench` as functions.
#include <lockstep/api/gtest.hpp>
#include <lockstep/api/program.hpp>
#include <lockstep/tests/support/gpu.hpp>

namespace lockstep::test {
namespace {

using CheckFunctions = SubjectTest;

Definition copies_of(double value) {
  return {
      "copies", [=](const Settings& settings) {
        const Array<double> x(settings.place(), std::vector<double>(64, value)),
            y(settings.place(), std::vector<double>(64));
        return Solver{{Segment("step", {{"copy", Copy(), {x.range()}, {y.range()}}})}, {{"x", x}, {"y", y}}};
      }};
}

TEST_F(CheckFunctions, ReturnRecords) {
  const CheckReport verified = verify(copies_of(1));
  EXPECT_TRUE(verified.passed());
  const auto tiled = std::ranges::find(verified.checks, "cpu-tiled", &CheckRecord::name);
  ASSERT_NE(tiled, verified.checks.end());
  EXPECT_EQ(tiled->verdict, "identical");
  EXPECT_EQ(tiled->state_hash.size(), 64);

  const CheckReport timed = bench(copies_of(1), {"--seconds", "0", "--strategies", "cpu,cpu-tiled"});
  ASSERT_EQ(timed.rows.size(), 2);
  EXPECT_GT(timed.rows[0].us_per_step, 0);
  EXPECT_LE(timed.rows[0].us_per_step, timed.rows[1].us_per_step);
  EXPECT_TRUE(contains(timed.text, "us/step"));
}

TEST_F(CheckFunctions, TellAFailureFromBadInput) {
  EXPECT_TRUE(verifies(copies_of(1)));
  const testing::AssertionResult faulty = verifies(copies_of(NAN));
  EXPECT_FALSE(faulty);
  EXPECT_TRUE(contains(faulty.message(), "'copies' fails:\nNOT FINITE ("));
  EXPECT_FALSE(bench(copies_of(NAN), {"--seconds", "0"}).passed());
  EXPECT_THROW(verify(copies_of(1), {"--strategies", "no-such"}), InputError);
  EXPECT_FALSE(verify(copies_of(1), {"--help"}).passed());
}

}  // namespace
}  // namespace lockstep::test
