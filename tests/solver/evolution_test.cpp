// Which modes are evolved, what a step's plan holds, and what probes gather.
#include <algorithm>
#include <cmath>
#include <set>

#include <lockstep/core/forwarding_strategy.hpp>
#include <lockstep/solver/resources.hpp>
#include <lockstep/tests/support/support.hpp>

namespace lockstep::test {
namespace {

struct NodeCounter final : ForwardingStrategy {
  NodeCounter() : ForwardingStrategy(reference_kind().make()) {}
  void queue(const Plan& plan) override {
    for (const Segment& segment : plan) {
      if (segment.graphed()) nodes.push_back(segment.ops().size());
    }
  }
  std::vector<std::size_t> nodes;
};

TEST(FineGrain, HasSixRightHandSidesOfKnownSize) {
  for (const auto& [features, nodes] :
       {std::pair{linear, 110}, {cubic, 183}, {damped, 145}, {sourced, 110}}) {
    NodeCounter counter;
    Evolution evolution(std::make_shared<Problem>(seeded_case(0, 5, 10, features)), counter);
    counter.nodes.clear();
    evolution.advance(1);
    EXPECT_EQ(counter.nodes, std::vector<std::size_t>(6, nodes));
  }
}

TEST(Modes, PaperCubicReachesNine) {
  const Problem problem(teukolsky::read_case({resources().at("cases/paper-cubic.toml"), "paper-cubic"}));
  std::set<std::pair<int, int>> modes;
  for (int slot = 0; slot < problem.outline().slot_count; ++slot)
    modes.emplace(problem.mode(slot).l, problem.mode(slot).m);
  EXPECT_EQ(modes, (std::set<std::pair<int, int>>{
                       {1, 1}, {3, 1}, {5, 1}, {2, 2}, {4, 2}, {3, 3}, {5, 3}, {4, 4}, {5, 5}}));
}

/// The largest difference between evolving the reachable modes and evolving all.
double reachable_against_all(Case spec) {
  const std::size_t reached = Problem(spec).slots().size();
  const Fields reachable = evolve(spec, reference_kind()).state;
  spec.equation.all_modes = true;
  EXPECT_LT(reached, Problem(spec).slots().size());
  const Fields all = evolve(spec, reference_kind()).state;
  EXPECT_FALSE(first_not_finite(reachable) || first_not_finite(all));
  double largest = 0;
  for (std::size_t field = 0; field < all.size(); ++field) {
    for (std::size_t row = 0; row < all[field].rows.size(); ++row) {
      const std::vector<double>& some = reachable[field].rows[row].values;
      const std::vector<double>& every = all[field].rows[row].values;
      for (std::size_t i = 0; i < every.size(); ++i)
        largest = std::max(largest, std::abs(every[i] - (some.empty() ? 0 : some[i])));
    }
  }
  return largest;
}

TEST(Modes, ThoseLeftOutOfALinearCaseStayExactlyZero) {
  for (const int spin_weight : {0, -2, 1}) {
    for (const double a : {0.45, 0.0}) {
      Case spec = gaussian_case(spin_weight, 5, {{3, 1}, {2, 0}}, damped | sourced);
      spec.equation.a = a;
      EXPECT_EQ(reachable_against_all(spec), 0) << "s " << spin_weight << ", a " << a;
    }
  }
}

TEST(Modes, ThoseLeftOutOfACubicCaseStayZeroToRounding) {
  for (const Mode mode : {Mode{1, 1}, {1, -1}, {2, 0}, {1, 0}, {2, 1}, {0, 0}}) {
    for (const double a : {0.45, 0.0}) {
      Case spec = gaussian_case(0, 5, {mode}, cubic);
      spec.equation.a = a;
      spec.equation.lambda = 1;
      EXPECT_LT(reachable_against_all(spec), 1e-14) << mode.label() << ", a " << a;
    }
  }
}

TEST(Seed, LeavesNoValueZeroAndChangesTheData) {
  Case spec = seeded_case(0, 3, 100);
  spec.steps = 0;
  const Fields state = evolve(spec, reference_kind()).state;
  for (const Field& field : state) {
    for (const Field::Row& row : field.rows) {
      EXPECT_EQ(row.values.size(), 200U);
      EXPECT_EQ(std::count(row.values.begin(), row.values.end(), 0.0), 0);
    }
  }
  spec.seed = 8;
  EXPECT_NE(state_hash(state), state_hash(evolve(spec, reference_kind()).state));
}

TEST(Probes, HoldTheStateAtTheNearestPointAcrossTheRingsEnd) {
  const std::array points{8, 0, 3, 3};
  for (const int every : {1, 3}) {
    Case spec = seeded_case(0, 0, 9, damped);
    spec.dt = 1e-5;
    spec.output.probes = {spec.grid.r_star(8), spec.grid.r_star(0), spec.grid.r_star(3) - 0.06,
                          spec.grid.r_star(3) + 0.06};
    spec.output.probe_every = every;
    const auto problem = std::make_shared<Problem>(spec);
    const std::int64_t samples = teukolsky::Probes(*problem, Place::host).ring().capacity + 5;
    spec.steps = (samples - 1) * every;
    const Fields probed = evolve(spec, reference_kind()).observations;
    ASSERT_EQ(probed[0].row_values, static_cast<std::size_t>(2 * samples));

    const auto strategy = reference_kind().make();
    Evolution evolution(problem, *strategy);
    for (std::int64_t sample = 0; sample < samples; ++sample, evolution.advance(every)) {
      const Fields state = evolution.state();
      for (const int field : {0, 1}) {
        for (std::size_t probe = 0; probe < points.size(); ++probe) {
          for (const int part : {0, 1}) {
            ASSERT_EQ(probed[field].rows[probe].values[2 * sample + part],
                      state[field].rows[0].values[2 * points.at(probe) + part])
                << "sample " << sample << ", probe " << probe;
          }
        }
      }
    }
  }
}

TEST(Restore, ForgetsTheSlopeOfTheStateBefore) {
  Case spec = seeded_case(0, 2, 30, cubic);
  const auto strategy = reference_kind().make();
  Evolution evolution(std::make_shared<Problem>(spec), *strategy);
  evolution.advance(2);
  spec.seed = 8;
  const Problem other(spec);
  evolution.restore(other.to_fields(other.initial_state()), 0);
  evolution.advance(spec.steps);
  EXPECT_TRUE(same_bits(evolve(spec, reference_kind()), Outcome::of(evolution)));
}

}  // namespace
}  // namespace lockstep::test
