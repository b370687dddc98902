#include <lockstep/bench/timing/choice.hpp>
#include <lockstep/core/error.hpp>
#include <lockstep/core/forwarding_strategy.hpp>
#include <lockstep/tests/support/support.hpp>

namespace lockstep::test {
namespace {

/// Runs each plan `times` times. A step reads one side and writes the other, so only 0 changes the result.
class Repeater final : public ForwardingStrategy {
 public:
  explicit Repeater(int times) : ForwardingStrategy(reference_kind().make()), times_(times) {}
  void queue(const Plan& plan) override {
    for (int i = 0; i < times_; ++i) ForwardingStrategy::queue(plan);
  }

 private:
  int times_;
};

StrategyKind repeating(const char* name, int times) {
  return {name, "", {}, [times](const Target&, const StrategyOptions&) {
            return std::make_unique<Repeater>(times);
          }};
}

std::string chosen(const StrategyKind& first, const StrategyKind& second) {
  const std::vector kinds{reference_kind(), first, second};
  return fastest_strategy(*named(seeded_case(0, 2, 100)).workload, kinds, kinds[0]).name;
}

TEST(Auto, TakesTheStrategyThatDoesFarLessWorkInEitherOrder) {
  EXPECT_EQ(chosen(repeating("lean", 1), repeating("wasteful", 500)), "lean");
  EXPECT_EQ(chosen(repeating("wasteful", 500), repeating("lean", 1)), "lean");
}

TEST(Auto, ThrowsWhenStrategiesDisagree) {
  EXPECT_THROW(chosen(repeating("right", 1), repeating("idle", 0)), CheckError);
  EXPECT_THROW(chosen(repeating("idle", 0), repeating("right", 1)), CheckError);
}

TEST(Auto, ThrowsWhenAStrategyAlsoDiffersFromItself) {
  StrategyKind erratic = repeating("erratic", 0);
  erratic.factory = [runs = std::make_shared<int>(0)](const Target&, const StrategyOptions&) {
    return std::make_unique<Repeater>((*runs)++);
  };
  EXPECT_THROW(chosen(repeating("right", 1), erratic), CheckError);
}

TEST(Auto, TakesTheReferenceOnlyWhenNothingElseCanRun) {
  StrategyKind absent = repeating("absent", 1);
  absent.unavailable = "no such GPU";
  EXPECT_EQ(chosen(absent, absent), "cpu");
  EXPECT_EQ(chosen(absent, repeating("slow", 3)), "slow");
}

}  // namespace
}  // namespace lockstep::test
