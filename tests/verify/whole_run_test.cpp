// `verify` to the end of a case.
#include <lockstep/core/forwarding_strategy.hpp>
#include <lockstep/core/support/long_task.hpp>
#include <lockstep/tests/support/chaotic.hpp>
#include <lockstep/tests/support/command_test.hpp>

namespace lockstep::test {
namespace {

/// Runs one plan twice.
class Stuttering final : public ForwardingStrategy {
 public:
  Stuttering(std::unique_ptr<Strategy> inner, int plan) : ForwardingStrategy(std::move(inner)), left_(plan) {}

  void queue(const Plan& plan) override {
    if (--left_ == 0) ForwardingStrategy::queue(plan);
    ForwardingStrategy::queue(plan);
  }

 private:
  int left_;
};

class WholeRun : public SubjectCommandTest {
 protected:
  static std::string second() { return on_gpu() ? "graph-step" : "cpu-tiled"; }

  /// The second strategy goes wrong in `step`, unless that is 0.
  testing::AssertionResult verifies(int status, int step = 0) {
    program.adjust = [step](StrategyKind& kind) {
      if (kind.name != second()) return;
      if (!on_gpu()) kind = {kind.name, "", {}, reference_kind().factory};
      kind.factory = [step, inner = kind.factory](const Target& target, const StrategyOptions& options) {
        return std::make_unique<Stuttering>(inner(target, options), step);
      };
    };
    return exits(status, {"verify", "--strategies", second()});
  }
};

TEST_F(WholeRun, APassLeadsWithWhatItCovers) {
  program.definitions = {chaotic([](Logistic&) {}, 300)};
  ASSERT_TRUE(verifies(cli::success));
  EXPECT_TRUE(out.starts_with("chaos passes: 1 strategy agrees bit for bit with cpu after 10 steps, and " +
                              second() + " has the bits of cpu after all 300 steps.\n"))
      << out;
  ASSERT_TRUE(exits(cli::success, {"verify"}));
  EXPECT_FALSE(contains(out, "  fused-step  ")) << "a strategy that does not apply has no row";
}

TEST_F(WholeRun, ALateDifferenceIsFoundWithItsStep) {
  program.definitions = {chaotic([](Logistic&) {}, 300)};
  ASSERT_TRUE(verifies(cli::check_failed, 271));
  EXPECT_TRUE(out.starts_with("chaos fails (DIFFERS).")) << out;
  EXPECT_TRUE(contains(out, "first differs after step 271"));
}

TEST_F(WholeRun, AStateThatOverflowsLateFails) {
  program.definitions = {chaotic([](Logistic& map) { map = {map.x, map.step, 0, 200, 5}; }, 300)};
  ASSERT_TRUE(verifies(cli::check_failed));
  EXPECT_TRUE(out.starts_with("chaos fails (NOT FINITE).")) << out;
}

TEST_F(WholeRun, UnderAToleranceChaosPassesAndALateFaultDoesNot) {
  int builds = 0;
  program.definitions = {chaotic([&](Logistic& map) { map.rounding = 1e-16 * ++builds; }, 300)};
  program.definitions[0].tolerance = {.absolute = 1e-8};
  program.definitions[0].device_only = on_gpu();
  ASSERT_TRUE(verifies(cli::success));
  EXPECT_TRUE(contains(out, "for all 300 steps, in windows of 10"));
  ASSERT_TRUE(verifies(cli::check_failed, 271));
  EXPECT_TRUE(contains(out, "after step 270, " + second() + " differs after step 280"));
}

TEST(LongTask, SaysHowFarItHasCome) {
  std::string said;
  const ProgressListener listener([&](const std::string& line) { said = line; }, 0);
  for (const LongTask task("counting", 4000); said.empty();) task.reached(1000);
  EXPECT_TRUE(said.starts_with("counting: step 1,000 of 4,000, about ")) << said;
}

}  // namespace
}  // namespace lockstep::test
