// Heads that differ from their base only late in a case.
#include <random>

#include <lockstep/bench/timing/results.hpp>
#include <lockstep/tests/support/live_gate.hpp>

namespace lockstep::test {
namespace {

class LateGate : public LiveGate {
 protected:
  /// Of the solver "chaos" of planted.cpp, with these variables of its environment.
  testing::AssertionResult judges_chaos(int status, const std::string& both, const std::string& head,
                                        const Words& more = {}) {
    write_program("base", "", "export CHAOS=1 " + both);
    write_program("head", "", fmt::format("export CHAOS=1 {} {}", both, head));
    Words words{"gate", "./base",      "./head", "chaos",     "--strategies",
                "cpu",  "--threshold", "300",    "--seconds", "0"};
    words.insert(words.end(), more.begin(), more.end());
    return exits(status, words);
  }
};

TEST_F(LateGate, TwentyHeadsThatDifferInOneLateStepFailAndTwentyThatDoNotPass) {
  std::mt19937_64 random(20);
  for (int head = 0; head < 20 && !HasFailure(); ++head) {
    const bool has_tolerance = head % 2 == 1;
    const std::string both = has_tolerance ? "TOLERANCE=1e-8" : "";
    const std::string rounding = has_tolerance ? "ROUNDING=1e-16" : "";
    const auto step = 18'000 + random() % 1990;
    EXPECT_TRUE(judges_chaos(cli::check_failed, both, fmt::format("{} KICK=1e-4 STEP={}", rounding, step)));
    EXPECT_TRUE(contains(out, has_tolerance
                                  ? fmt::format("from base's state after step {}", step / 10 * 10)
                                  : "after 20,000 timed steps the state differs from that of base"));
    EXPECT_TRUE(judges_chaos(cli::success, both, rounding));
    EXPECT_TRUE(contains(out, "the whole case"));
  }
}

TEST_F(LateGate, AHeadThatOverflowsLateFailsEvenIfOtherBitsAreAllowed) {
  EXPECT_TRUE(judges_chaos(cli::check_failed, "", "KICK=5 STEP=19000", {"--allow", "hash"}));
  EXPECT_TRUE(contains(out, "the state is not finite"));
}

TEST_F(LateGate, AHeadThatIsSlowInOneLateStepFails) {
  EXPECT_TRUE(judges_chaos(cli::check_failed, "", "SLEEP_MS=1500 STEP=19000"));
  EXPECT_TRUE(contains(out, "the operations that grew most are 'sleep'"));
}

TEST_F(LateGate, RunsTheAccuracyChecksAndHoldsHeadToBasesTolerance) {
  EXPECT_TRUE(judges_chaos(cli::check_failed, "", "ERROR=2"));
  EXPECT_TRUE(contains(out, "error 2 after 20,000 steps"));
  EXPECT_TRUE(judges_chaos(cli::check_failed, "TOLERANCE=1e-8", "TOLERANCE=0.9 KICK=1e-4 STEP=19000"));
}

TEST_F(LateGate, SaysHowMuchOfALongBuiltInCaseItHasCovered) {
  ASSERT_TRUE(judges(cli::success, "", "", gate({"--set", "rk4.passes=1000000", "--out", "gate.json"})));
  const std::int64_t steps = parse_results(read_text("gate.json"), "gate.json").rows.at(0).steps;
  EXPECT_TRUE(contains(out, ", " + counted(steps, "step") + " of at most 1,000,000."));
  ASSERT_TRUE(judges(cli::success, "", "", gate({"--set", "rk4.passes=1"})));
  EXPECT_TRUE(contains(out, ", the whole case."));
}

TEST_F(LateGate, AProgramThatMakesProgressIsNotHung) {
  // Only the process that verifies is slow. Its one answer takes over 4 s.
  EXPECT_TRUE(judges_chaos(cli::success, "", "SLOW_STEPS=$(mkdir slept 2>/dev/null && echo 4000)",
                           {"--timeout", "2.5"}));
}

}  // namespace
}  // namespace lockstep::test
