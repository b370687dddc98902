// The fusing strategies: cpu-tiled in one test program, and fused-jit in the other.
#include <lockstep/adopt/workload.hpp>
#include <lockstep/tests/fusion/awkward_solvers.hpp>
#include <lockstep/tests/fusion/kernels.hpp>
#include <lockstep/tests/fusion/random_solver.hpp>
#include <lockstep/tests/verify/audit_fixture.hpp>
#include <lockstep/verify/audit.hpp>

namespace lockstep::test {
namespace {

class Fusion : public AuditTest {
 protected:
  void SetUp() override {
    AuditTest::SetUp();
    if (IsSkipped() || HasFailure()) return;
    if (const auto reason = Registry().find(fusing()).unavailable) GTEST_SKIP() << *reason;
  }

  static std::string fusing() { return on_gpu() ? "fused-jit" : "cpu-tiled"; }

  static NamedCase case_of(const Definition& definition) {
    return adopt::with_definitions({}, {definition}, adopt::FloatFlags::lockstep).load(definition.name);
  }

  /// Returns false if there is nothing to fuse.
  static bool expect_reference_bits(unsigned seed) {
    SCOPED_TRACE(seed);
    const NamedCase subject = case_of(random_solver(seed));
    const std::int64_t steps = subject.workload->describe().verify_steps;
    const auto strategy = Registry().find(fusing()).make();
    try {
      // A single step, and then a loop.
      const auto run = subject.workload->start(*strategy);
      run->advance(1);
      run->advance(steps);
      EXPECT_TRUE(
          same_bits(Outcome::after(steps + 1, *subject.workload, reference_kind()), Outcome::of(*run)));
    } catch (const NotSupported& reason) {
      EXPECT_TRUE(contains(reason.what(), "there is nothing to fuse"));
      return false;
    } catch (const CheckError& error) {
      ADD_FAILURE() << error.what();
    }
    return true;
  }

  static Array<double> uneven(const TwoArrays& c) {
    std::vector<double> values(c.n);
    for (std::int64_t i = 0; i < c.n; ++i) values[i] = static_cast<double>(1 + i * i % 17);
    return {c.place, values};
  }
};

class RandomFusion : public Fusion, public testing::WithParamInterface<unsigned> {};

TEST_P(RandomFusion, GivesTheBitsOfTheReference) {
  const unsigned count = on_gpu() ? 25 : 250;
  unsigned fused = 0;
  for (unsigned seed = GetParam(); fused < count && seed < GetParam() + count + count / 2; ++seed)
    fused += expect_reference_bits(seed) ? 1 : 0;
  EXPECT_EQ(fused, count);
}

INSTANTIATE_TEST_SUITE_P(Seeds, RandomFusion, testing::Values(0, 1000, 2000, 3000));

using SanitizedFusion = Fusion;

TEST_F(SanitizedFusion, RandomPlans) {
  for (unsigned seed = 0; seed < 10; ++seed) expect_reference_bits(seed);
}

// A GPU's sine differs from a CPU's, so the two runs are on one processor. The large size has inner tiles.
TEST_F(SanitizedFusion, AwkwardFunctorsKeepTheirBits) {
  for (Definition definition : awkward_solvers()) {
    SCOPED_TRACE(std::exchange(definition.name, "mine"));
    program.definitions = {definition};
    for (const char* size : {"mine.n=100", "mine.n=1010", "mine.n=90000"}) {
      std::set<std::string> hashes;
      for (const std::string& strategy : {plain(), fusing()}) {
        ASSERT_TRUE(exits(cli::success, {"run", "mine", "--strategy", strategy, "--out", "out.h5", "--force"},
                          {size}));
        hashes.insert(stored_hash());
      }
      EXPECT_EQ(hashes.size(), 1U) << size;
    }
  }
}

TEST_F(Fusion, NoRightFootprintIsAccused) {
  if (on_gpu()) GTEST_SKIP() << "footprints are audited on the CPU";
  for (unsigned seed = 0; seed < 200; ++seed) {
    for (const Check& check : audit_case(Registry(), case_of(random_solver(seed)), {Place::host}).checks) {
      const bool needs_ptx = check.name == code_name && !LOCKSTEP_CUDA;
      EXPECT_EQ(check.status, needs_ptx ? Check::Status::skipped : Check::Status::passed)
          << seed << ": " << check.detail;
    }
  }
}

TEST_F(Fusion, AWrongFootprintIsNamedAndNothingIsWritten) {
  using Make = std::function<Op(const TwoArrays&, const Array<double>&)>;
  const std::vector<std::pair<Make, std::string>> faults{
      {[](const TwoArrays& c, const Array<double>& u) {
         return c.op("wrong", Blend{c.z.data(), {u.data(), c.n, 2}}, {u.range().offsets({-1, 0, 1})},
                     {c.z.range().overwritten()});
       },
       "of operation 'wrong' reads an element of 'u' that it does not declare"},
      {[](const TwoArrays& c, const Array<double>& u) {
         return c.op("wrong", FromTheLeft{c.z.data(), u.data(), c.n}, {u.range().offsets({-1})},
                     {c.z.range().overwritten()});
       },
       "index 0 of operation 'wrong' reads an element of 'u' that it does not declare"},
      {[](const TwoArrays& c, const Array<double>& u) {
         return c.op("wrong", Blend{.out = c.z.data(), .a = {u.data(), c.n}, .keep = 0.5}, {u.range().own()},
                     {c.z.range().overwritten()});
       },
       "of operation 'wrong' reads its element of 'z', or leaves it as it is"},
      {[](const TwoArrays& c, const Array<double>& u) {
         return Op{"wrong",
                   point_kernel(Blend{c.z.data() + 1, {u.data(), c.n}}, c.n - 1),
                   {u.range().own()},
                   {c.z.range().own()}};
       },
       "operation 'wrong' writes element 1 of 'z' from an index that does not declare it"}};
  for (const auto& [make, message] : faults) {
    SCOPED_TRACE(message);
    define([make = make](const TwoArrays& c) {
      const Array<double> u = uneven(c);
      Solver solver = c.solver({c.op("halve", Halve{u.data()}, {}, {u.range().own()}), make(c, u)});
      solver.state.emplace_back("u", u);
      return solver;
    });
    EXPECT_TRUE(verifies(cli::check_failed));
    EXPECT_TRUE(contains(out, message));
    EXPECT_TRUE(contains(out, "WRONG FOOTPRINT"));
    if (on_gpu() && message == faults[2].second) {
      // The code does not prove that the element is overwritten, so the fused kernel loads it.
      ASSERT_TRUE(runs(cli::success, plain()));
      const std::string right = stored_hash();
      ASSERT_TRUE(runs(cli::success, fusing()));
      EXPECT_EQ(stored_hash(), right);
      std::filesystem::remove("out.h5");
      continue;
    }
    EXPECT_TRUE(runs(cli::check_failed, fusing()));
    EXPECT_FALSE(std::filesystem::exists("out.h5"));
  }
}

TEST_F(Fusion, AWrongFootprintIsCaughtThoughTheStateIsFlat) {
  define([](const TwoArrays& c) {
    const Array<double> u(c.place, std::vector<double>(c.n));
    Solver solver = c.solver({c.op("halve", Halve{u.data()}, {}, {u.range().own()}),
                              c.op("wrong", FromTheLeft{c.z.data(), u.data(), c.n}, {u.range().offsets({-1})},
                                   {c.z.range().overwritten()})});
    solver.state.emplace_back("u", u);
    return solver;
  });
  EXPECT_TRUE(runs(cli::check_failed, fusing()));
  EXPECT_FALSE(std::filesystem::exists("out.h5"));
}

TEST_F(Fusion, ASecondRouteToAnArrayIsCaughtThoughTheStateIsFlat) {
  define([](const TwoArrays& c) {
    const Array<double> u(c.place, std::vector<double>(c.n));
    const Array<const double*> table(c.place, std::vector<const double*>{u.data()});
    Solver solver = c.solver({c.op("halve", Halve{u.data()}, {}, {u.range().own()}),
                              c.op("both", FromBoth{c.z.data(), u.data(), table.data()}, {u.range().own()},
                                   {c.z.range().overwritten()})});
    solver.state.emplace_back("u", u);
    return solver;
  });
  EXPECT_TRUE(runs(LOCKSTEP_CUDA ? cli::bad_input : cli::check_failed, fusing()));
  EXPECT_TRUE(contains(err, LOCKSTEP_CUDA ? "cannot be proved" : "reaches an array through memory"));
}

/// The footprint of "fade" is wrong only in later steps.
Solver fading(const TwoArrays& c, const std::vector<Op>& more = {}) {
  const Array<double> force(c.place, c.n);
  const Array<std::int64_t> step(c.place, std::vector<std::int64_t>(1));
  std::vector<Op> ops{c.op("fade", Fade{force.data(), step.data()}, {}, {force.range().overwritten()}),
                      c.op("push", Blend{.out = c.x.data(), .a = {force.data(), c.n}, .keep = 0.5},
                           {force.range().own()}, {c.x.range().own()}),
                      c.op("clear", Blend{force.data(), {c.x.data(), c.n}}, {c.x.range().own()},
                           {force.range().overwritten()})};
  ops.insert(ops.end(), more.begin(), more.end());
  Solver solver = c.solver(std::move(ops));
  solver.step_number = step;
  return solver;
}

/// As in a build without CUDA.
Solver without_code(Solver solver) {
  std::vector<Op> ops = solver.step[0].ops();
  for (Op& op : ops) std::get<Kernel>(op.what).device = nullptr;
  solver.step = {solver.step[0].with_ops(std::move(ops))};
  return solver;
}

TEST_F(Fusion, AWriteThatStopsLaterIsFusedWithItsBits) {
  if (!LOCKSTEP_CUDA) GTEST_SKIP() << "a build without CUDA has no PTX";
  define([](const TwoArrays& c) { return fading(c); });
  ASSERT_TRUE(runs(cli::success, plain()));
  const std::string right = stored_hash();
  ASSERT_TRUE(runs(cli::success, fusing()));
  EXPECT_EQ(stored_hash(), right);
  EXPECT_TRUE(contains(err, "'fade' may read an element of its write number 1 or leave it as it is"));
}

TEST_F(Fusion, AFootprintThatIsWrongOnlyLaterFailsTheRun) {
  if (on_gpu()) GTEST_SKIP() << "on a GPU, the code proves the footprints";
  define([](const TwoArrays& c) { return without_code(fading(c)); });
  ASSERT_TRUE(runs(cli::success, plain(), 50));
  const std::string right = stored_hash();
  ASSERT_TRUE(runs(cli::success, fusing(), 50));
  EXPECT_EQ(stored_hash(), right);
  for (const int steps : {53, 100'000}) {
    EXPECT_TRUE(runs(cli::check_failed, fusing(), steps, "--resume"));
    EXPECT_TRUE(contains(err, "Nothing was written to out.h5"));
    EXPECT_EQ(stored_hash(), right);
  }

  // The checkpoint of step 60 is wrong, and lies between two of the regular checks.
  EXPECT_TRUE(exits(cli::check_failed, {"run", "mine", "--strategy", fusing(), "--out", "out.h5", "--force"},
                    {"output.checkpoint_every=20"}));
  EXPECT_TRUE(contains(err, "out.h5 keeps its checkpoint of step 40"));
  ASSERT_TRUE(runs(cli::success, plain(), 50, "--resume"));
  EXPECT_EQ(stored_hash(), right);
}

TEST_F(Fusion, ARunThatStopsByItselfIsCheckedOnItsLastState) {
  if (on_gpu()) GTEST_SKIP() << "on a GPU, the code proves the footprints";
  define([](const TwoArrays& c) {
    Solver solver = fading(c, {c.op("halve", Halve{c.z.data()}, {}, {c.z.range().own()})});
    solver.stop = stop_when_below(c.z, 0x1p-58);  // after 60 steps
    return without_code(solver);
  });
  EXPECT_TRUE(runs(cli::check_failed, fusing()));
  EXPECT_TRUE(contains(err, "after 60 fused steps"));
}

TEST_F(Fusion, AStencilMayHoldThePointerToTheRowAbove) {
  define([](const TwoArrays& c) {
    constexpr std::int64_t width = 64;
    return c.solver({c.op("down", FromAbove{c.z.data(), c.x.data() - width, c.x.data(), width},
                          {c.x.range().neighbourhood(width)}, {c.z.range().overwritten()}),
                     c.op("back", Blend{c.x.data(), {c.z.data(), c.n}}, {c.z.range().own()},
                          {c.x.range().overwritten()})});
  });
  EXPECT_TRUE(exits(cli::success, {"verify", "--strategies", fusing()}));
  EXPECT_TRUE(prints(" " + std::string(fusing()) + " +identical"));
}

TEST_F(Fusion, AStepNumberKeepsNoKernelFromBeingFused) {
  define([](const TwoArrays& c) {
    const Op halve = c.op("halve", Halve{c.x.data()}, {}, {c.x.range().own()});
    Solver solver = c.solver({halve, halve});
    solver.step_number = Array<std::int64_t>(c.place, std::vector<std::int64_t>(1));
    return solver;
  });
  EXPECT_TRUE(exits(cli::success, {"verify", "--strategies", fusing()}));
  ASSERT_TRUE(exits(cli::success, {"graph", "mine", "--strategy", fusing()}));
  EXPECT_TRUE(prints("3 operations fused"));
}

// The generated code has a loop for the repeats, between two other operations.
TEST_F(Fusion, OperationsThatRepeatKeepTheirBits) {
  define([](const TwoArrays& c) {
    const Op halve = c.op("halve", Halve{c.x.data()}, {}, {c.x.range().own()});
    const Op there =
        c.op("there", Blend{c.z.data(), {c.x.data(), c.n}}, {c.x.range().own()}, {c.z.range().overwritten()});
    const Op back = c.op("back", Blend{.out = c.x.data(), .a = {c.z.data(), c.n}, .keep = 0.9},
                         {c.z.range().own()}, {c.x.range().own()});
    std::vector<Op> ops{halve};
    for (int turn = 0; turn < 13; ++turn) ops.insert(ops.end(), {there, back});
    ops.push_back(halve);
    return c.solver(ops);
  });
  EXPECT_TRUE(exits(cli::success, {"verify", "--strategies", fusing()}));
  EXPECT_TRUE(prints(fusing() + " +identical"));
}

TEST_F(Fusion, AStopConditionStopsAtTheSameStep) {
  define([](const TwoArrays& c) {
    Solver solver = c.solver({c.op("halve", Halve{c.x.data()}, {}, {c.x.range().own()}),
                              c.op("shift", Blend{c.z.data(), {c.x.data(), c.n, 1}},
                                   {c.x.range().offsets({1})}, {c.z.range().overwritten()})});
    solver.stop = stop_when_below(c.x, 0x1.8p-37);
    return solver;
  });
  ASSERT_TRUE(runs(cli::success, fusing()));
  EXPECT_EQ(read_all("out.h5", "/state/x"), std::vector<double>(512, 0x1p-37));
  const std::string fused = stored_hash();
  ASSERT_TRUE(runs(cli::success, plain()));
  EXPECT_EQ(stored_hash(), fused);
}

TEST_F(Fusion, AnOperationThatCannotBeFusedRunsBetweenKernelsAndGraphSaysWhy) {
  define([](const TwoArrays& c) {
    const Op halve = c.op("halve", Halve{c.x.data()}, {}, {c.x.range().own()});
    const Op feed =
        c.op("feed", Blend{c.x.data(), {c.z.data(), c.n}}, {c.z.range().own()}, {c.x.range().overwritten()});
    const Array<const double*> table(c.place, std::vector<const double*>{c.x.data()});
    return c.solver(
        {halve, halve,
         c.op("both", FromBoth{c.z.data(), c.x.data(), table.data()}, {c.x.range()}, {c.z.range()}), feed,
         halve});
  });
  EXPECT_TRUE(exits(cli::success, {"verify", "--strategies", fusing()}));
  EXPECT_TRUE(prints(fusing() + " +identical"));
  ASSERT_TRUE(exits(cli::success, {"graph", "mine", "--strategy", fusing()}));
  EXPECT_TRUE(prints("2 operations fused", 2));
  EXPECT_TRUE(contains(out, LOCKSTEP_CUDA ? "'both' is not fused: the address of a read"
                                          : "'both' is not fused: it has no footprint"));
}

TEST_F(Fusion, AFusedRunResumesToTheBitsOfAPlainOne) {
  program.definitions = {random_solver(4)};
  program.definitions[0].name = "mine";
  ASSERT_TRUE(runs(cli::success, plain(), 100));
  const std::string unbroken = stored_hash();
  ASSERT_TRUE(runs(cli::success, fusing(), 37));
  ASSERT_TRUE(runs(cli::success, fusing(), 100, "--resume"));
  EXPECT_EQ(stored_hash(), unbroken);
}

TEST_F(Fusion, TeukolskyKeepsItsBitsFromItsUnfusedPlan) {
  for (const Case& spec :
       {seeded_case(0, 2, 700), seeded_case(-2, 2, 200, damped | sourced), seeded_case(0, 2, 300, cubic)})
    expect_identical(spec, {{Registry().find(fusing())}});
}

}  // namespace
}  // namespace lockstep::test
