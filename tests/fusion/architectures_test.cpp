// Functors as nvcc compiles them for each GPU. From sm_100 on, it writes other PTX for the same source.
#include <sstream>

#include <boost/algorithm/string/predicate.hpp>
#include <gtest/gtest.h>

#include <lockstep/adopt/workload.hpp>
#include <lockstep/core/dot.hpp>
#include <lockstep/fusion/assembler.hpp>
#include <lockstep/fusion/describe.hpp>
#include <lockstep/fusion/gpu_code.hpp>
#include <lockstep/tests/fusion/awkward_solvers.hpp>
#include <lockstep/tests/fusion/disassembler.hpp>
#include <lockstep/tests/fusion/examples.hpp>
#include <lockstep/verify/first_plan.hpp>

namespace lockstep::test {
namespace {

/// CUDA's own routine for the sine of a large angle has some in any kernel, and does not count.
bool uses_local_memory(const fusion::Source& source, int architecture) {
  std::istringstream lines(
      fusion::toolkit_for(architecture).disassemble(fusion::cubin_of(source.text, architecture)));
  bool is_cudas = false;
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with("$fused$")) is_cudas = line.starts_with("$fused$ls_math_");
    if (!is_cudas && (boost::contains(line, " LDL") || boost::contains(line, " STL"))) return true;
  }
  return false;
}

void expect_fused_whole(Definition solver, const std::vector<std::string>& settings, bool has_local_array) {
  SCOPED_TRACE(solver.name);
  solver.device_only = false;  // it is only planned
  const NamedCase subject =
      adopt::with_definitions({}, {solver}, adopt::FloatFlags::lockstep).load(solver.name, settings);
  const Plan plan = plan_of_first_step(Registry(), *subject.workload, {.fuses = true});
  const Segment step = merge({&plan, 1});
  const auto drawn = [](const fusion::Schedule& stages) { return to_dot(fusion::describe(stages), ""); };
  const std::string for_sm_90 = drawn(fusion::schedule_for_gpu(step, {90}));
  for (const int architecture : {90, 100, 120}) {
    SCOPED_TRACE(architecture);
    const fusion::Program program = fusion::program_for_gpu(step, {architecture});
    EXPECT_EQ(drawn(program.stages), for_sm_90);
    ASSERT_TRUE(program.stages.at(0).repeats) << drawn(program.stages);
    for (const fusion::Tiling& tiling : program.code[0]->tilings()) {
      for (const fusion::Source& source : fusion::sources_of(program.stages[0], tiling, {architecture}))
        EXPECT_EQ(uses_local_memory(source, architecture), has_local_array)
            << tiling.threads << " threads of " << tiling.depth << " points";
    }
  }
}

class Architectures : public testing::Test {
  void SetUp() override {
    if (const auto reason = why_no_disassembler()) GTEST_SKIP() << *reason;
  }
};

TEST_F(Architectures, TheExamplesAreFusedWholeWithoutLocalMemory) {
  const std::vector<Definition> examples = fused_examples();
  ASSERT_EQ(examples.size(), 4U);
  for (const Definition& example : examples) expect_fused_whole(example, {}, false);
}

TEST_F(Architectures, AwkwardFunctorsAreFusedWhole) {
  for (const Definition& solver : awkward_solvers())
    expect_fused_whole(solver, {solver.name + ".n=90000"}, solver.name == "mixture");
}

}  // namespace
}  // namespace lockstep::test
