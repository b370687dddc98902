// A strategy is asked before it runs anything.
#include <lockstep/core/error.hpp>
#include <lockstep/strategies/fusing_strategy.hpp>
#include <lockstep/tests/support/support.hpp>

namespace lockstep::test {
namespace {

using Refusal = SubjectTest;

TEST_F(Refusal, OfOnePlanKeepsTheWholeLoopFromStarting) {
  for (const Subject& subject : subjects()) {
    if (subject.kind.unavailable) continue;
    SCOPED_TRACE(subject.kind.name);
    const auto strategy = subject.kind.make();
    const Place place = strategy->target().place;
    const Array<double> from(place, std::vector{1.0});
    const Array<double> to(place, std::vector{2.0});
    const Plan copy{Segment("copy", {{"copy", Copy{}, {from.range()}, {to.range()}}})};
    Call::Body elsewhere;
    if (place == Place::host) {
      elsewhere.enqueue = [](CUstream_st* /*stream*/) {};
    } else {
      elsewhere.host = [] {};
    }
    const Plan foreign{copy[0], Segment("call", {{"for the other processor", Call(elsewhere)}})};

    EXPECT_EQ(strategy->refusal(copy), std::nullopt);
    EXPECT_TRUE(
        contains(strategy->refusal(foreign).value_or(""), "operation 'for the other processor' has no code"));
    EXPECT_THROW(strategy->submit(foreign), NotSupported);
    EXPECT_THROW(strategy->repeat({{copy, foreign}, 2}), NotSupported);
    EXPECT_EQ(strategy->read<double>(to.range()), std::vector{2.0});
  }
}

TEST_F(Refusal, CompilesNothing) {
  int compiled = 0;
  const auto compile = [&](const Segment& /*step*/) -> fusion::Program {
    throw NotSupported(std::to_string(++compiled));
  };
  const StrategyKind plain = subjects().front().kind;
  FusingStrategy strategy(plain.target, {}, {plain.make(), plain.make()}, compile);
  const Plan plan{Segment("step", {{"barrier", Barrier{}}})};
  EXPECT_EQ(strategy.refusal(plan), std::nullopt);
  EXPECT_EQ(compiled, 0);
  EXPECT_THROW(strategy.submit(plan), NotSupported);
  EXPECT_EQ(compiled, 1);
}

}  // namespace
}  // namespace lockstep::test
