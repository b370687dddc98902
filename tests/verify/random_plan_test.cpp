#include <lockstep/api/program.hpp>
#include <lockstep/tests/support/command_test.hpp>
#include <lockstep/tests/verify/random_plan.hpp>

namespace lockstep::test {
namespace {

using Fault = RandomPlan::Fault;

/// With `has_edges` it gives its edges, as an adopted step does, and no ranges.
Definition definition_of(const RandomPlan& plan, bool has_edges) {
  const auto build = [=](const Settings& settings) {
    constexpr std::int64_t size = 24;
    Solver solver;
    std::vector<Range> ranges;
    std::vector<double*> data;
    for (int k = 0; k < plan.arrays; ++k) {
      const Array<double> array = k < plan.state_arrays
                                      ? Array<double>(settings.place(), RandomPlan::first_values(k, size))
                                      : Array<double>(settings.place(), size);
      if (k < plan.state_arrays) solver.state.emplace_back("x" + std::to_string(k), array);
      ranges.push_back(array.range());
      data.push_back(array.data());
    }
    std::vector<Op> ops;
    for (int index = 0; index < std::ssize(plan.operations); ++index) {
      Op& op = ops.emplace_back(Op{"mix", point_kernel(plan.functor(index, data, size), size)});
      if (has_edges) continue;
      for (const int k : plan.reads[index]) op.reads.push_back(ranges[k]);
      for (const int k : plan.writes[index]) op.writes.push_back(ranges[k]);
    }
    solver.step = {has_edges ? Segment("step", ops, plan.edges) : Segment("step", ops)};
    return solver;
  };
  return {"random", build, {}, RandomPlan::steps, RandomPlan::steps};
}

class RandomPlans : public CommandTest, public testing::WithParamInterface<unsigned> {};

TEST_P(RandomPlans, EveryHarmfulFaultIsNamedAndNoIntactPlanIsAccused) {
  const Words verify{"verify", "--strategies", "cpu"};
  int harmful = 0;
  for (unsigned seed = GetParam(); seed < GetParam() + 250; ++seed) {
    SCOPED_TRACE(seed);
    const Fault fault = std::array{Fault::read, Fault::write, Fault::edge}.at(seed % 3);
    program.definitions = {definition_of(RandomPlan(seed, Fault::none), fault == Fault::edge)};
    ASSERT_TRUE(exits(cli::success, verify));
    ASSERT_FALSE(contains(out, "warning"));

    const RandomPlan plan(seed, fault);
    if (!plan.is_harmful()) continue;
    ++harmful;
    program.definitions = {definition_of(plan, fault == Fault::edge)};
    ASSERT_TRUE(exits(cli::check_failed, verify));
    ASSERT_TRUE(plan.is_named_in(out, "mix"));
  }
  EXPECT_GT(harmful, 125);
  RecordProperty("harmful", harmful);
}

INSTANTIATE_TEST_SUITE_P(Seeds, RandomPlans, testing::Values(0, 250, 500, 750));

}  // namespace
}  // namespace lockstep::test
