// Footprints that the code of a functor proves, refutes or gives.
#include <lockstep/ptx/footprints.hpp>
#include <lockstep/tests/fusion/kernels.hpp>
#include <lockstep/tests/verify/audit_fixture.hpp>

namespace lockstep::test {
namespace {

class Footprints : public AuditTest {
 protected:
  void SetUp() override {
    AuditTest::SetUp();
    if (!LOCKSTEP_CUDA) GTEST_SKIP() << "a build without CUDA has no PTX";
  }

  static std::string fusing() { return on_gpu() ? "fused-jit" : "cpu-tiled"; }

  /// z takes in its neighbour in x only from step 100 on.
  void define_late(bool declares_own) {
    define([declares_own](const TwoArrays& c) {
      const Array<std::int64_t> step(c.place, std::vector<std::int64_t>{0});
      const auto declared = [&](const Array<double>& array) {
        return declares_own ? array.range().own() : array.range();
      };
      Solver solver =
          c.solver({c.op("ramp", Blend{c.x.data(), {c.z.data(), c.n}}, {declared(c.z)}, {declared(c.x)}),
                    c.op("late", LateNeighbour{c.z.data(), c.x.data(), step.data(), c.n}, {declared(c.x)},
                         {declared(c.z)})});
      solver.step_number = step;
      return solver;
    });
  }
};

TEST_F(Footprints, OneThatIsWrongOnlyInALateBranchIsFoundAndNeverFused) {
  define_late(true);
  EXPECT_TRUE(verifies(cli::check_failed));
  EXPECT_TRUE(
      prints("operation 'late' has a read at kernels.hpp:\\d+, with which index 0 may touch element 1 of its "
             "range"));
  ASSERT_TRUE(runs(cli::success, plain()));
  const std::string expected = stored_hash();
  ASSERT_TRUE(runs(cli::success, "auto"));
  EXPECT_EQ(stored_hash(), expected);
}

TEST_F(Footprints, ASolverThatDeclaresNoneIsFusedWithTheSameBits) {
  define_late(false);
  ASSERT_TRUE(exits(cli::success, {"verify", "--strategies", fusing()}));
  EXPECT_TRUE(prints(fusing() + " +identical"));
  EXPECT_TRUE(prints("code +passed +the accesses of 3 of 3 kernels are known for every step"));
  ASSERT_TRUE(exits(cli::success, {"graph", "mine", "--strategy", fusing()}));
  EXPECT_FALSE(contains(out, "not fused")) << out;
}

TEST_F(Footprints, AreDerivedForRowsAndGridsButNotForWraps) {
  constexpr std::int64_t width = 50, n = width * 40;
  const Array<double> in(Place::host, 2 * n), result(Place::host, 2 * n);
  const auto derived = [&](const auto& functor, std::int64_t size) {
    const Op op{"op", point_kernel(functor, n), {in.range(0, size)}, {result.range(0, size)}};
    const Op back{"back", Copy(), {result.range()}, {in.range()}};
    return ptx::prove_footprints({Segment("", {op, back})}, {}, ptx::WithoutCode::drop_footprints)
        .plan[0]
        .ops()[0];
  };
  const Op rows = derived(
      Blend{result.data(), {in.data(), n, -1, 1, 1, 0, n}, {in.data(), n, 2, 1, 1, 0, n}, {}, 0, n}, 2 * n);
  EXPECT_EQ(rows.reads[0].footprint->offsets, (std::vector<std::int64_t>{-1, 2}));
  EXPECT_EQ(rows.reads[0].footprint->rows, 2);
  EXPECT_EQ(rows.writes[0].footprint->pitch, n);
  const Op grid = derived(Blend{result.data(), {in.data(), n, -width}, {in.data(), n, 1, 1, width, 1}}, n);
  EXPECT_EQ(grid.reads[0].footprint->width, width);
  const Op ring = derived(FromTheLeft{result.data(), in.data(), n}, n);
  EXPECT_EQ(ring.reads[0].footprint, nullptr);
  EXPECT_TRUE(ring.writes[0].footprint->is_overwritten);
  const std::int64_t step = 0;
  EXPECT_FALSE(derived(Fade{result.data(), &step}, n).writes[0].footprint->is_overwritten);
}

using WithoutCode = AuditTest;

TEST_F(WithoutCode, FootprintsAreTrustedOnlyIfTheStrategyIsNamed) {
  if (on_gpu()) GTEST_SKIP() << "such a kernel runs only on the CPU";
  define([](const TwoArrays& c) {
    Op halve = c.op("halve", Halve{c.x.data()}, {}, {c.x.range().own()});
    std::get<Kernel>(halve.what).device = nullptr;
    return c.solver({halve, halve});
  });
  EXPECT_TRUE(runs(cli::success, "cpu-tiled"));
  EXPECT_TRUE(exits(cli::success, {"run", "mine", "--out", "out.h5", "--force"}, {"mine.n=2000000"}));
  EXPECT_FALSE(contains(out + err, "cpu-tiled")) << out << err;
}

TEST_F(WithoutCode, APlanNeedNotNameItsState) {
  define([](const TwoArrays& c) { return Solver{{Segment("step", {c.mix()})}}; });
  EXPECT_TRUE(verifies(cli::success));
  ASSERT_TRUE(runs(cli::success, plain()));
  EXPECT_EQ(read_all("out.h5", "/state/array1").size(), 512U);
}

}  // namespace
}  // namespace lockstep::test
