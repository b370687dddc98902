// A user's own solver. Its operations here are calls with a host side and a device side, which need no nvcc.
#include <cstring>

#include <lockstep/api/odeint.hpp>
#include <lockstep/api/program.hpp>
#include <lockstep/tests/support/command_test.hpp>

#if LOCKSTEP_CUDA
#include <cuda_runtime_api.h>
#endif

namespace lockstep::test {
namespace {

using odeint::State;

/// Sets `bytes` bytes at `to` to what `value()` gives when it is queued.
Op fill(void* to, std::size_t bytes, const std::function<int()>& value, std::vector<Range> reads,
        std::vector<Range> writes) {
  Call::Body body{nullptr, [=] { std::memset(to, value(), bytes); }};
#if LOCKSTEP_CUDA
  body.enqueue = [=](cudaStream_t stream) {
    EXPECT_EQ(cudaMemsetAsync(to, value(), bytes, stream), cudaSuccess);
  };
#endif
  return {"fill", Call(body), std::move(reads), std::move(writes)};
}

/// Each step scales x by `factor`, after what `plant` returns.
Definition scaling(const std::function<Op(const State& x, const Array<float>& other)>& plant = {}) {
  const auto build = [=](const Settings& settings) {
    const State x(settings.place(), std::vector<double>(settings.whole("n"), 3.0));
    const Array<float> other(settings.place(), std::vector<float>(8, 1.5F));
    odeint::Recorder recorder;
    if (plant) recorder.add(plant(x, other));
    recorder.add(odeint::StageSum{x, {x}, {settings.real("factor")}});
    return Solver{recorder.take(), {{"x", x.values}, {"other", other}}};
  };
  return {"scaling", build, {Parameter::whole("n", 32, 1, 100), Parameter::real("factor", 0.5, 0, 1)}, 3};
}

class Library : public SubjectCommandTest {
 protected:
  Words verify() const {
    return on_gpu() ? Words{"verify", "--require-gpu"} : Words{"verify", "--strategies", "cpu"};
  }
};

TEST_F(Library, DefinitionGetsEveryCommand) {
  program.definitions = {scaling()};
  ASSERT_TRUE(exits(cli::success, {"list"}));
  EXPECT_TRUE(contains(out, "scaling  n = 32"));
  ASSERT_TRUE(exits(cli::success, verify()));
  EXPECT_EQ(out.find("graph-node-update    identical") != std::string::npos, on_gpu()) << out;
  ASSERT_TRUE(exits(cli::success, {"bench", "--seconds", "0", "--out", "out.json"}));
  ASSERT_TRUE(exits(cli::success, {"report", "out.json", "--out", "out.html"}));
  ASSERT_TRUE(exits(cli::success, {"graph", "scaling"}));
  ASSERT_TRUE(exits(cli::success, {"sweep", "scaling", "--axis", "scaling.n=1,2", "--out", "runs"}));
  EXPECT_EQ(read_all("runs/scaling.n=2.h5", "/state/x"), std::vector<double>(2, 0.375));
  EXPECT_EQ(read_all("runs/scaling.n=2.h5", "/state/other"), std::vector<double>(8, 1.5));
  ASSERT_TRUE(exits(cli::success, {"sweep", "scaling", "--axis", "scaling.n=1,2", "--out", "runs"}));
  EXPECT_TRUE(contains(out, "2 finished before"));
  for (const auto& [setting, complaint] : {std::pair{"scaling.n=1.5", "whole number from 1 to 100"},
                                           {"scaling.factor=2", "from 0 to 1"},
                                           {"scaling.facter=1", "did you mean 'factor'"}}) {
    EXPECT_TRUE(exits(cli::bad_input, verify(), {setting}));
    EXPECT_TRUE(contains(err, complaint));
  }
}

TEST_F(Library, WriteOutsideTheDeclaredRangesIsCaught) {
  const auto zero = [] { return 0; };
  using Plant = std::function<Op(const State&, const Array<float>&)>;
  const std::vector<std::pair<Plant, const char*>> faults{
      {[=](auto& x, auto&) { return fill(x.data(), 24, zero, {}, {x.values.range(0, 2)}); },
       "'fill' wrote byte 22 of 'x', outside the ranges that it writes"},
      {[=](auto& x, auto&) { return fill(x.data(), 264, zero, {}, {x.range()}); },
       "'fill' wrote beyond an end of 'x'"},
      {[=](auto& x, auto&) { return fill(x.data(), 8, zero, {x.range()}, {}); }, "which it only reads"},
      {[=](auto& x, auto& other) { return fill(other.data(), 4, zero, {}, {x.range()}); },
       "of 'other', which it does not name"}};
  for (const auto& [plant, complaint] : faults) {
    Definition definition = scaling(plant);
    definition.device_only = on_gpu();
    program.definitions = {definition};
    EXPECT_TRUE(exits(cli::check_failed, verify()));
    EXPECT_TRUE(contains(out, complaint));
  }
}

TEST_F(Library, ReferenceThatDiffersFromItselfIsNotDeterministic) {
  const auto calls = std::make_shared<int>(0);
  Definition definition = scaling([=](const State& x, const Array<float>&) {
    return fill(x.data(), 1, [=] { return ++*calls; }, {}, {x.range()});
  });
  definition.device_only = on_gpu();
  program.definitions = {definition};
  EXPECT_TRUE(exits(cli::check_failed, verify()));
  EXPECT_TRUE(contains(out, "the reference is not deterministic: two runs differ at x, index 0"));
  EXPECT_TRUE(contains(out, "NOT DETERMINISTIC"));
  EXPECT_FALSE(contains(out, "DIFFERS")) << "no strategy is blamed";
}

TEST_F(Library, DeviceOnlyWorkloadHasStreamAsItsReference) {
  program.definitions = {scaling()};
  program.definitions[0].device_only = true;
  const bool has_gpu = exits(cli::success, {"list", "--require-gpu"});
  ASSERT_TRUE(exits(has_gpu ? cli::success : cli::bad_environment, {"verify"}));
  EXPECT_TRUE(contains(out, "Skipped cpu, cpu-tiled, cpu-fused: the workload runs only on a GPU"));
  EXPECT_TRUE(contains(out, has_gpu ? "stream               reference" : "Checks: 0 passed"));
  EXPECT_TRUE(exits(has_gpu ? cli::success : cli::bad_environment, {"verify", "--json", "out.json"}));
  EXPECT_TRUE(contains(read_text("out.json"), R"("verdict": "not portable")"));
  EXPECT_TRUE(exits(has_gpu ? cli::success : cli::bad_environment, {"run", "scaling", "--out", "out.h5"}));
}

TEST_F(Library, DefinitionThatBreaksARuleIsRefused) {
  const auto refused = [&](const std::function<void(Definition&)>& change, const char* complaint) {
    program.definitions = {scaling()};
    change(program.definitions[0]);
    EXPECT_TRUE(exits(cli::bad_input, verify()));
    EXPECT_TRUE(contains(err, complaint));
  };
  const auto after_build = [](const std::function<void(Solver&, Place)>& change) {
    return [=](Definition& definition) {
      definition.build = [=, build = definition.build](const Settings& settings) {
        Solver solver = build(settings);
        change(solver, settings.place());
        return solver;
      };
    };
  };
  refused([](Definition& d) { d.name = "two words"; }, "needs a name");
  refused([](Definition& d) { d.parameters.pop_back(); }, "asks for 'factor'");
  refused([](Definition& d) { d.parameters[0].fallback = 0; }, "default outside its limits");
  refused(after_build([](Solver& s, Place) {
            s = {{Segment("idle", {{"wait", Barrier()}})}};
          }),
          "names no state");
  refused(after_build([](Solver& s, Place) { s.step.clear(); }), "has no operation");
  refused(after_build([](Solver& s, Place place) { s.state.emplace_back("blank", Array<double>(place, 4)); }),
          "must give 'blank' its first values");
}

}  // namespace
}  // namespace lockstep::test
