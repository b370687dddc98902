#include <algorithm>

#include <lockstep/core/error.hpp>
#include <lockstep/tests/support/support.hpp>

namespace lockstep::test {
namespace {

using Adaptive = SubjectTest;

/// Its first step is far too large.
Case adaptive_case(int spin_weight, unsigned features) {
  Case spec = seeded_case(spin_weight, 2, 70, features);
  spec.tolerance = 1e-7;
  spec.dt = 1;
  spec.steps = 12;
  return spec;
}

/// The host can run the plan of `graph-while` too.
std::vector<Subject> adaptive_subjects() {
  std::vector<Subject> all = subjects();
  all.push_back({subject_kind("fused-step"), false, {.columns = 5, .chain = 4, .general = true}});
  all.push_back({reference_kind()});
  all.back().kind.target.loops_on_device = true;
  return all;
}

/// One kind for each way of judging an attempt.
std::vector<StrategyKind> judges() {
  std::vector<StrategyKind> kinds{subject_kind("fused")};
  for (const Subject& subject : adaptive_subjects()) {
    const Target& target = subject.kind.target;
    if (!subject.may_refuse && (target.grain == Grain::fused_step || target.loops_on_device))
      kinds.push_back(subject.kind);
  }
  return kinds;
}

TEST_F(Adaptive, EveryStrategyAcceptsAndRejectsTheSameSteps) {
  for (const Case& spec : {adaptive_case(0, linear), adaptive_case(0, damped),
                           adaptive_case(0, cubic | sourced), adaptive_case(-2, damped | sourced)}) {
    const Field attempts = evolve(spec, reference_kind()).observations.back();
    const std::vector<double>& errors = attempts.rows.at(2).values;
    EXPECT_EQ(std::count_if(errors.begin(), errors.end(), [](double error) { return error <= 1; }),
              spec.steps);
    EXPECT_GT(errors.front(), 1);
    expect_identical(spec, adaptive_subjects());
  }
}

TEST_F(Adaptive, InManyTilesAndWithLargeGroups) {
  std::vector<Subject> fused = subjects();
  std::erase_if(fused, [](const Subject& one) { return one.kind.target.grain != Grain::fused_step; });
  for (Case spec :
       {seeded_case(0, 7, 601), seeded_case(0, 5, 601, sourced), seeded_case(1, 6, 601, damped | sourced),
        seeded_case(0, 6, 151, cubic), seeded_case(0, 16, 9, cubic)}) {
    spec.tolerance = 1e-6;
    spec.steps = spec.equation.l_max == 16 ? 1 : 3;
    expect_identical(spec, fused);
  }
}

TEST_F(Adaptive, LongerThanTheLogOfAttemptsAndEndingEarly) {
  Case spec = seeded_case(0, 0, 9, damped);
  spec.tolerance = 1e-15;
  spec.output.probe_every = 3;
  spec.steps = 1100;
  const Outcome whole = evolve(spec, reference_kind());
  Case cut_short = spec;
  cut_short.t_end = whole.observations.at(2).rows[0].values.at(20) * 1.001;
  const Outcome early = evolve(cut_short, reference_kind());
  ASSERT_LT(early.observations.back().row_values, 100);
  for (const StrategyKind& kind : judges()) {
    EXPECT_TRUE(same_bits(whole, evolve(spec, kind))) << kind.name;
    EXPECT_TRUE(same_bits(early, evolve(cut_short, kind))) << kind.name;
  }
}

TEST_F(Adaptive, EndsAtTEndWithAnErrorThatFollowsTheTolerance) {
  Case fixed = gaussian_case(0, 2, {{1, 1}}, cubic | sourced);
  fixed.dt = 1.0 / 512;
  fixed.steps = 512;
  const Field exact = evolve(fixed, subject_kind("fused")).state[0];
  const auto error_at = [&](double tolerance) {
    Case spec = fixed;
    spec.tolerance = tolerance;
    spec.t_end = 1;
    const Outcome outcome = evolve(spec, subject_kind("fused"));
    EXPECT_DOUBLE_EQ(outcome.observations.at(2).rows[0].values.back(), 1);
    double worst = 0;
    for (std::size_t row = 0; row < exact.rows.size(); ++row) {
      for (std::size_t i = 0; i < exact.rows[row].values.size(); ++i) {
        worst =
            std::max(worst, std::abs(outcome.state[0].rows[row].values.at(i) - exact.rows[row].values[i]));
      }
    }
    return worst;
  };
  EXPECT_LT(error_at(1e-5), 1e-3);
  EXPECT_LT(error_at(1e-10), 1e-8);
}

TEST_F(Adaptive, GoesOnFromARestoredStateWithTheSameBits) {
  const Case spec = adaptive_case(-2, damped | sourced);
  const auto problem = std::make_shared<Problem>(spec);
  for (const StrategyKind& kind : judges()) {
    const auto strategy = kind.make();
    Evolution first(problem, *strategy);
    first.advance(5);
    Evolution second(problem, *strategy);
    second.restore(first.state(), 5, first.pace());
    second.advance(spec.steps - 5);
    EXPECT_TRUE(same_bits(evolve(spec, reference_kind()).state, second.state())) << kind.name;
  }
}

TEST_F(Adaptive, OneNanAnywhereIsNeverAccepted) {
  const auto problem = std::make_shared<Problem>(adaptive_case(0, linear));
  for (const StrategyKind& kind : judges()) {
    SCOPED_TRACE(kind.name);
    const auto strategy = kind.make();
    Evolution evolution(problem, *strategy);
    const Fields start = evolution.state();
    for (const std::size_t at : {0, 77, 139}) {
      Fields spoiled = start;
      spoiled[at % 2].rows[at % 9].values[at] = std::numeric_limits<double>::quiet_NaN();
      evolution.restore(spoiled, 0, {0, 1e-3});
      EXPECT_THROW(evolution.advance(1), CheckError);
      EXPECT_EQ(evolution.step(), 0);
    }
  }
}

}  // namespace
}  // namespace lockstep::test
