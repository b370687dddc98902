// Jacobi, and the small workloads.
#include <lockstep/core/support/seeded.hpp>
#include <lockstep/solver/jacobi/solve.hpp>
#include <lockstep/solver/odeint/error_norm.hpp>
#include <lockstep/tests/support/support.hpp>
#include <lockstep/verify/verify.hpp>

namespace lockstep::test {
namespace {

using Workloads = SubjectTest;
using jacobi::Solve;

std::vector<StrategyKind> available_kinds() {
  std::vector<StrategyKind> kinds;
  for (const Subject& subject : subjects()) {
    if (!subject.kind.unavailable) kinds.push_back(subject.kind);
  }
  return kinds;
}

/// Solves under the reference and every subject, in uneven pieces, and returns how far the reference came.
jacobi::Progress solve_everywhere(const jacobi::Case& spec) {
  const auto reference = reference_kind().make();
  Solve expected(spec, *reference);
  expected.advance(spec.max_iterations);
  for (const StrategyKind& kind : available_kinds()) {
    SCOPED_TRACE(kind.name);
    const auto strategy = kind.make();
    Solve solve(spec, *strategy);
    for (const std::int64_t steps : {1, 2, 6, 1000, 3}) solve.advance(steps);
    EXPECT_TRUE(same_bits(Outcome::of(expected), Outcome::of(solve)));
    EXPECT_EQ(solve.converged(), expected.converged());
  }
  return expected.progress();
}

TEST_F(Workloads, JacobiTakesTheSameIterationsUnderEveryStrategy) {
  EXPECT_EQ(solve_everywhere({.unknowns = 5000}).iterations, 26);
  EXPECT_EQ(solve_everywhere({.unknowns = 5000, .check_every = 4}).iterations, 28);
  EXPECT_EQ(solve_everywhere({.unknowns = 50, .max_iterations = 11, .check_every = 4}).iterations, 11);
}

TEST_F(Workloads, JacobiIsIdenticalAroundTheEdgesOfBlocksAndTiles) {
  constexpr int tile = jacobi::FusedIteration::owned;
  for (const int unknowns : {1, 2, 255, 256, 257, tile - 1, tile, tile + 1, 2 * tile + 3}) {
    EXPECT_LE(solve_everywhere({.unknowns = unknowns, .omega = 0.9, .seed = 3}).residual, 1e-5);
  }
}

TEST_F(Workloads, JacobiThatDivergesStopsUnconverged) {
  const jacobi::Progress capped = solve_everywhere({.unknowns = 300, .omega = 1.5});
  EXPECT_EQ(capped.iterations, 500);
  EXPECT_GT(capped.residual, 1);
}

TEST_F(Workloads, JacobiWithANanStopsAtItsFirstCheck) {
  std::vector<double> x(5000);
  x[4321] = std::numeric_limits<double>::quiet_NaN();
  for (const StrategyKind& kind : available_kinds()) {
    const auto strategy = kind.make();
    Solve solve({.unknowns = 5000, .check_every = 4}, *strategy);
    solve.restart_from(x);
    solve.advance(500);
    EXPECT_EQ(solve.stopped_after(), 4) << kind.name;
    EXPECT_FALSE(solve.converged()) << kind.name;
  }
}

// Each state is large enough for a run on a GPU to keep a copy of it there.
TEST_F(Workloads, EveryRestartGivesTheBitsOfTheFirstStart) {
  for (const NamedCase& subject : {built_in_catalog().load("teukolsky-small", {"seed=1"}),
                                   built_in_catalog().load("teukolsky-small", {"time.tolerance=1e-8"}),
                                   built_in_catalog().load("jacobi", {"jacobi.unknowns=150000", "seed=1"})}) {
    for (const char* name : {"fused", "fused-step"}) {
      const auto strategy = subject_kind(name).make();
      const auto run = subject.workload->start(*strategy);
      run->advance(3);
      const Outcome first = Outcome::of(*run);
      for (int restarts = 1; restarts <= 3; ++restarts) {
        run->advance(restarts);
        run->restart();
        run->advance(3);
        EXPECT_TRUE(same_bits(first, Outcome::of(*run)))
            << subject.label() << ", " << name << ", " << restarts;
      }
    }
  }
}

TEST_F(Workloads, NormIsTheSameForAnyLaunchShapeAndKeepsANan) {
  const auto strategy = subject_kind("fused").make();
  const auto norm = [&](const std::vector<double>& values, std::int64_t blocks) {
    const Array<double> terms(strategy->target().place, values);
    const Array<double> maxima(terms.place(), blocks);
    const Array<double> result(terms.place(), 1);
    const LargestOf partial{
        {terms.data()}, {maxima.data()}, static_cast<std::int64_t>(values.size()), blocks};
    const LargestOf whole{{maxima.data()}, {result.data()}, blocks, 1};
    strategy->submit({Segment(
        "norm", {{"partial", tile_kernel(partial, partial.shape()), {terms.range()}, {maxima.range()}},
                 {"whole", tile_kernel(whole, whole.shape()), {maxima.range()}, {result.range()}}})});
    return strategy->read<double>(result.range()).at(0);
  };
  std::vector<double> values(3001);
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = std::abs(seeded_value(1, i));
  for (const std::int64_t blocks : {1, 2, 7, 300}) {
    EXPECT_EQ(norm(values, blocks), *std::max_element(values.begin(), values.end()));
    for (const std::size_t at : {0, 255, 1500, 3000}) {
      std::vector<double> spoiled = values;
      spoiled[at] = std::numeric_limits<double>::quiet_NaN();
      EXPECT_TRUE(std::isnan(norm(spoiled, blocks))) << blocks << " blocks, NaN at " << at;
    }
  }
}

TEST_F(Workloads, SmallOnesAreIdenticalAndPassTheirAccuracyChecks) {
  std::vector<StrategyKind> kinds = available_kinds();
  std::erase_if(kinds, [](const StrategyKind& kind) { return kind.target.grain != Grain::fine; });
  ASSERT_FALSE(kinds.empty());
  for (const NamedCase& subject : {built_in_catalog().load("jacobi-small"), built_in_catalog().load("rk4"),
                                   built_in_catalog().load("mlp"), built_in_catalog().load("launch-cost"),
                                   built_in_catalog().load("launch-cost", {"graph.form=fan"})}) {
    if (!subject.workload->describe().portable() && subject.workload->refusal(kinds[0].target))
      continue;  // built without cuBLAS
    std::vector<Check> checks = check_accuracy(subject, kinds.back());
    const bool vendor = !subject.workload->describe().portable() && kinds[0].target.place == Place::device;
    for (const Check& check : compare_strategies(subject, vendor ? kinds[0] : reference_kind(), kinds))
      checks.push_back(check);
    for (const Check& check : checks) {
      EXPECT_EQ(check.status, Check::Status::passed)
          << subject.name << ", " << check.name << ": " << check.detail;
    }
  }
}

TEST_F(Workloads, PassOfRk4IsEightyKernels) {
  const auto strategy = reference_kind().make();
  built_in_catalog().load("rk4").workload->start(*strategy)->advance(1);
  EXPECT_EQ(strategy->counters().kernel_launches, 80);
}

}  // namespace
}  // namespace lockstep::test
