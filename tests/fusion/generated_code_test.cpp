// The PTX of fused functors. ptxas needs no GPU.
#include <regex>

#include <lockstep/adopt/workload.hpp>
#include <lockstep/fusion/assembler.hpp>
#include <lockstep/fusion/gpu_code.hpp>
#include <lockstep/tests/fusion/awkward_kernels.hpp>
#include <lockstep/tests/fusion/awkward_solvers.hpp>
#include <lockstep/tests/fusion/kernels.hpp>
#include <lockstep/tests/fusion/random_solver.hpp>
#include <lockstep/tests/support/support.hpp>
#include <lockstep/verify/first_plan.hpp>

namespace lockstep::test {
namespace {

class GeneratedCode : public testing::Test {
 protected:
  /// The PTX of any build suits it.
  static constexpr int newest = 120;

  void SetUp() override {
    if (const auto reason = fusion::why_no_compiler()) GTEST_SKIP() << *reason;
  }

  static fusion::Schedule stages_of(const NamedCase& subject) {
    const Plan plan = plan_of_first_step(Registry(), *subject.workload, {.fuses = true});
    return fusion::schedule_for_gpu(merge({&plan, 1}), {newest});
  }

  static NamedCase case_of(const Definition& definition, const std::vector<std::string>& settings = {}) {
    return adopt::with_definitions({}, {definition}, adopt::FloatFlags::lockstep)
        .load(definition.name, settings);
  }

  static std::ptrdiff_t matches(const std::string& pattern, const std::string& text) {
    const std::regex wanted(pattern);
    return std::distance(std::sregex_iterator(text.begin(), text.end(), wanted), {});
  }

  static std::string why_not_fused(const Op& first, const Op& second) {
    return fusion::schedule_for_gpu(Segment("step", {first, second}), {})
        .at(0)
        .operations.at(0)
        .why_not_fusable;
  }

  const Array<double> x{Place::host, std::vector<double>(8)}, z{Place::host, std::vector<double>(8)};
};

TEST_F(GeneratedCode, Rk4TouchesMemoryOnlyToLoadAndStoreItsState) {
  const fusion::Schedule stages = stages_of(built_in_catalog().load("rk4"));
  ASSERT_EQ(stages.size(), 1U);
  EXPECT_EQ(stages[0].operations.size(), 80U);
  const std::vector<fusion::Source> sources = fusion::sources_of(stages[0], {}, {newest});
  ASSERT_EQ(sources.size(), 1U);
  EXPECT_EQ(matches(R"(ld\.global)", sources[0].text), 2) << "one x and one y for each thread";
  EXPECT_EQ(matches(R"(st\.global)", sources[0].text), 2);
  EXPECT_EQ(matches(R"(\b(ld|st)\.(?!global|param))", sources[0].text), 0);
}

TEST_F(GeneratedCode, AHyperboloidalStepIsOneKernelInWhichLikeGroupsShareCode) {
  const fusion::Schedule stages =
      stages_of(built_in_catalog().load("hyperboloidal", {"equation.l_max=2", "output.probes=[]"}));
  ASSERT_EQ(stages.size(), 1U);
  EXPECT_EQ(stages[0].kind, fusion::Stage::Kind::fused);
  const std::vector<fusion::Twins> twins = fusion::twins_of(stages[0], newest);
  ASSERT_EQ(twins.size(), 1U);
  EXPECT_EQ(twins[0].parts.size(), 5U) << "one for each m";
}

TEST_F(GeneratedCode, WorkThatAllPointsShareLeavesTheLoopOverPasses) {
  const std::string text =
      fusion::sources_of(stages_of(case_of(awkward_solvers().at(3))).at(0), {}, {newest}).at(0).text;
  const std::size_t loop = text.find("$ls_next_pass:");
  EXPECT_GT(matches(R"(\bcall\b)", text.substr(0, loop)), 0) << "the sine of a large angle";
  EXPECT_EQ(matches(R"(\bcall\b)", text.substr(loop)), 0);
}

TEST_F(GeneratedCode, RandomPlansCompile) {
  for (unsigned seed = 0; seed < 8; ++seed) {
    const Plan plan = plan_of_first_step(Registry(), *case_of(random_solver(seed)).workload, {.fuses = true});
    EXPECT_NO_THROW(static_cast<void>(fusion::program_for_gpu(merge({&plan, 1}), {newest}))) << seed;
  }
}

TEST_F(GeneratedCode, AKernelThatUsesAVariableOrItsBlockIndexIsLeftAsItIs) {
  const auto expect_reason = [&]<class Functor>(Functor, const char* reason) {
    for (const bool is_declared : {true, false}) {
      const auto op = [&](const Array<double>& one) {
        return Op{"unfit",
                  point_kernel(Functor{one.data()}, 8),
                  {},
                  {is_declared ? one.range().own() : one.range()}};
      };
      EXPECT_TRUE(contains(why_not_fused(op(x), op(z)), reason));
    }
  };
  expect_reason(Unfit<true>{}, "__constant__ variable");
  expect_reason(Unfit<false>{}, "blockIdx");
}

TEST_F(GeneratedCode, AnArrayWhoseAddressIsPassedOnStaysInMemory) {
  const Op op{"halve", point_kernel(ByAddress{x.data()}, 8), {}, {x.range().own()}};
  EXPECT_TRUE(contains(why_not_fused(op, op), "passes it to a function that is not inlined"));
}

TEST_F(GeneratedCode, AKernelThatWasNotCompiledForFusionNamesTheLineThatIsMissing) {
  Op op{"halve", point_kernel(Halve{x.data()}, 8), {}, {x.range().own()}};
  std::get<Kernel>(op.what).device = &op;
  EXPECT_TRUE(contains(why_not_fused(op, op), "add lockstep_fuse(TARGET)"));
}

}  // namespace
}  // namespace lockstep::test
