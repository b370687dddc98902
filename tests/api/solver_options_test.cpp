// What a `Definition` may have beyond a step and a state of doubles.
#include <complex>
#include <cstring>

#include <lockstep/api/adopt.hpp>
#include <lockstep/api/odeint.hpp>
#include <lockstep/bench/timing/results.hpp>
#include <lockstep/core/widen.hpp>
#include <lockstep/tests/support/command_test.hpp>

struct __half {
  std::uint16_t bits;
};

namespace lockstep::test {
namespace {

struct Vector4 {
  float x, y, z, w;
};
struct Particle {
  float mass;
  std::int32_t kind;
};

/// Halves `x` in each step.
Solver halving(const Array<double>& x) {
  odeint::State state(x.place(), std::vector<double>(x.size()));
  state.values = x;
  odeint::Recorder recorder;
  recorder.add(odeint::StageSum{state, {state}, {0.5}});
  return {recorder.take(), {{"x", x}}};
}

class SolverOptions : public SubjectCommandTest {
 protected:
  Definition& define(const std::function<void(Solver&, const Array<double>& x, const Settings&)>& add) {
    program.definitions = {{"own", [=](const Settings& settings) {
                              const Array<double> x(settings.place(), std::vector<double>(16, 1.0));
                              Solver solver = halving(x);
                              add(solver, x, settings);
                              return solver;
                            }}};
    return program.definitions[0];
  }

  testing::AssertionResult runs(int steps, int status = cli::success, const Words& settings = {}) {
    return exits(status,
                 {"run", "own", "--strategy", on_gpu() ? "graph-while" : "cpu", "--out", "out.h5", "--resume",
                  "--set", "own.steps=" + std::to_string(steps)},
                 settings);
  }

  template <class T>
  static std::vector<T> stored(const std::string& name, Hdf5File::Element element) {
    const Hdf5File file("out.h5", Hdf5File::Mode::read);
    const Hdf5File::Dataset dataset = file.describe(name).value_or(Hdf5File::Dataset());
    EXPECT_EQ(dataset.element, element) << name;
    std::vector<T> values(dataset.shape.back() * dataset.element_bytes() / sizeof(T));
    Hdf5File::Extent count(dataset.shape.size(), 1);
    count.back() = dataset.shape.back();
    file.read_bytes(name, Hdf5File::Extent(count.size()), count, std::as_writable_bytes(std::span(values)));
    return values;
  }
};

// `bench` holds a lone strategy's last repetition to the reference.
TEST_F(SolverOptions, ALargeStateStartsAnewInEveryRepetition) {
  program.definitions = {{"own", [](const Settings& settings) {
                            return halving({settings.place(), std::vector<double>(150'000, 1.0)});
                          }}};
  EXPECT_TRUE(exits(cli::success,
                    {"bench", "own", "--strategies", on_gpu() ? "graph-step" : "cpu", "--seconds", "0"}));
}

// Plain launches can check a sample of any length. On the CPU there is only the reference's checked run.
TEST_F(SolverOptions, ALoneStrategyTakesAFullSampleOnlyOnAGpu) {
  define([](Solver&, const Array<double>&, const Settings&) {}).verify_steps = 3;
  ASSERT_TRUE(exits(cli::success, {"bench", "own", "--strategies", on_gpu() ? "graph-step" : "cpu",
                                   "--seconds", "0", "--out", "bench.json"}));
  const Results results = parse_results(read_text("bench.json"), "bench.json");
  ASSERT_EQ(results.rows.size(), 1U);
  if (on_gpu()) {
    EXPECT_GT(results.rows[0].steps, 3);
  } else {
    EXPECT_EQ(results.rows[0].steps, 3);
  }
}

TEST_F(SolverOptions, StopCondition) {
  define([](Solver& solver, const Array<double>& x, const Settings&) {
    solver.stop = stop_when_below(x, 0.01);
  });
  ASSERT_TRUE(exits(cli::success, {"bench", "--seconds", "0", "--out", "bench.json"}));
  const Results results = parse_results(read_text("bench.json"), "bench.json");
  EXPECT_GE(results.rows.size(), 2);
  for (const Row& row : results.rows) EXPECT_EQ(row.steps, 7) << row.strategy << " must time the whole solve";
  ASSERT_TRUE(exits(cli::check_failed, {"run", "own", "--out", "out.h5"}, {"own.steps=3"}));
  EXPECT_TRUE(contains(err, "without meeting its stop condition after 3 steps"));
  for (const int steps : {7, 100}) {
    ASSERT_TRUE(runs(steps));
    EXPECT_TRUE(contains(out, "stopped by itself after 7 steps"));
    EXPECT_EQ(read_all("out.h5", "/state/x")[0], 1.0 / 128);
  }
}

TEST_F(SolverOptions, ANanInTheStopConditionIsNoConvergence) {
  define([](Solver& solver, const Array<double>& x, const Settings&) {
    solver.stop = stop_when_below(Array<double>(x.place(), std::vector{std::nan("")}), 0.01);
  });
  EXPECT_TRUE(exits(cli::check_failed, {"verify"}));
  EXPECT_TRUE(contains(out, "the value of the stop condition is NaN"));
  for (const char* how : {"--force", "--resume"}) {
    EXPECT_TRUE(exits(cli::check_failed, {"run", "own", "--out", "out.h5", how}));
    EXPECT_TRUE(contains(err, "the value of the stop condition is NaN after 1 step"));
  }
}

TEST_F(SolverOptions, StepNumberIsResumed) {
  define([](Solver& solver, const Array<double>& x, const Settings&) {
    solver.step_number = Array<std::int64_t>(x.place(), 1);
    const Array<std::int64_t> seen(x.place(), std::vector<std::int64_t>{-1});
    solver.step.emplace_back("note",
                             std::vector<Op>{{"note", Copy{}, {solver.step_number.range()}, {seen.range()}}});
    solver.state.emplace_back("seen", seen);
  });
  ASSERT_TRUE(exits(cli::success, {"verify"}));
  ASSERT_TRUE(runs(13) && runs(40));
  EXPECT_EQ(stored<std::int64_t>("/state/seen", Hdf5File::Element::i64).at(0), 39);
}

TEST_F(SolverOptions, EveryTypeIsStoredAsItself) {
  constexpr std::uint64_t large = (std::uint64_t{1} << 63U) + 1;
  constexpr std::uint32_t signalling_nan = 0xff800001;
  define([&](Solver& solver, const Array<double>& x, const Settings&) {
    const auto add = [&](const char* name, auto value) -> StateArray& {
      return solver.state.emplace_back(name, Array<decltype(value)>(x.place(), std::vector(3, value)));
    };
    add("wide", large);
    add("vector", Vector4{1, 2, 3, 4});
    add("complex", std::complex<float>(1, -2));
    add("half", __half{0xc100});
    add("struct", Particle{1, 7});
    add("short", std::int16_t{-5});
    StateArray& packed = add("packed", std::bit_cast<float>(signalling_nan));
    packed = packed.allow_not_finite();
  });
  ASSERT_TRUE(exits(cli::success, {"verify"}));
  const Words output{"output.snapshot_every=4", "output.checkpoint_every=3"};
  ASSERT_TRUE(runs(13, cli::success, output) && runs(20, cli::success, output));
  using enum Hdf5File::Element;
  EXPECT_EQ(stored<std::uint64_t>("/state/wide", u64), std::vector(3, large));
  EXPECT_EQ(stored<std::uint64_t>("/snapshots/state/wide", u64), std::vector(3, large));
  EXPECT_EQ(stored<Vector4>("/state/vector", f32).at(2).w, 4);
  EXPECT_EQ(stored<std::complex<float>>("/state/complex", complex_f32),
            std::vector(3, std::complex<float>(1, -2)));
  EXPECT_EQ(stored<Particle>("/state/struct", byte).at(2).kind, 7);
  EXPECT_EQ(stored<double>("/state/short", real), std::vector(3, -5.0));
  EXPECT_EQ(stored<std::uint16_t>("/state/half", f16).size(), 3);
  EXPECT_EQ(read_all("out.h5", "/state/half"), std::vector(3, -2.5)) << "HDF5 knows what the bits mean";
  const std::vector<std::byte> packed = narrow(Scalar::f32, read_all("out.h5", "/state/packed"));
  EXPECT_EQ(std::memcmp(packed.data(), &signalling_nan, sizeof signalling_nan), 0);
}

TEST_F(SolverOptions, NotFiniteFailsUnlessAllowed) {
  define([](Solver& solver, const Array<double>& x, const Settings&) {
    solver.state.emplace_back("v", Array<Vector4>(x.place(), {{0, 0, 0, 0}, {0, 0, INFINITY, 0}}));
  });
  EXPECT_TRUE(exits(cli::check_failed, {"verify"}));
  EXPECT_TRUE(contains(out, "v, index 1, component z is inf"));
}

TEST_F(SolverOptions, StringsAccuracyAndCost) {
  std::string seen;
  Definition& own =
      define([&](Solver&, const Array<double>&, const Settings& settings) { seen = settings.text("file"); });
  own.parameters = {Parameter::text("file", "a \"b\".mtx"),
                    Parameter::text("mode", "fast", {"fast", "exact"})};
  own.accuracy = {
      {"halves", [](const FinalState& end) { return end.array<double>("x")[0] - 1.0 / 8; }, 0, 3}};
  own.cost = [](const Settings&) { return StepCost{1e9}; };
  ASSERT_TRUE(exits(cli::success, {"bench", "--seconds", "0"}));
  EXPECT_TRUE(contains(out, "of memory"));
  ASSERT_TRUE(runs(2) && runs(4));
  EXPECT_EQ(seen, "a \"b\".mtx");
  EXPECT_TRUE(runs(6, cli::bad_input, {"own.file=other.mtx"}));
  EXPECT_TRUE(exits(cli::bad_input, {"verify"}, {"own.mode=exakt"}));
  EXPECT_TRUE(contains(err, "exact"));

  for (const double error : {-1e-9, std::nan("")}) {
    own.accuracy[0].error = [=](const FinalState&) { return error; };
    EXPECT_TRUE(exits(cli::check_failed, {"verify"}));
    EXPECT_TRUE(contains(out, "FAILED own, halves: error"));
  }
  own.accuracy[0].error = [](const FinalState& end) { return end.array<float>("x")[0]; };
  EXPECT_TRUE(exits(cli::bad_input, {"verify"}));
}

TEST_F(SolverOptions, ToleranceBoundsWhatTheReferenceMayDifferBy) {
  double noise = 0;
  int builds = 0;
  Definition& own = define([&](Solver& solver, const Array<double>& x, const Settings&) {
    solver.state.emplace_back("sum", Array<double>(x.place(), std::vector{1 + noise * ++builds}));
  });
  own.tolerance = Tolerance{1e-6};
  noise = 1e-10;
  ASSERT_TRUE(exits(cli::success, {"verify", "--json", "checks.json"}));
  EXPECT_FALSE(contains(out, "identical"));
  EXPECT_TRUE(contains(read_text("checks.json"), "differs from itself by up to 2e-10"));
  EXPECT_TRUE(runs(2) && runs(4));
  noise = 1e-5;
  EXPECT_TRUE(exits(cli::check_failed, {"verify"}));
  EXPECT_TRUE(contains(out, "times the tolerance apart"));
  own.tolerance = Tolerance{};
  EXPECT_TRUE(exits(cli::bad_input, {"verify"}));
}

TEST_F(SolverOptions, RunsTakeTurnsWithBorrowedMemory) {
  const StrategyKind kind = on_gpu() ? subject_kind("graph-step") : reference_kind();
  const Array<double> own(kind.target.place, std::vector<double>(16, 1.0));
  const Definition borrower{"own", [&](const Settings&) {
                              return halving(Array<double>::borrowed(own.place(), own.data(), own.size()));
                            }};
  const NamedCase subject = adopt::with_definitions({}, {borrower}, adopt::FloatFlags::user).load("own");
  const auto first_value = [](lockstep::Run& run) { return run.state()[0].rows[0].values[0]; };
  const auto one = kind.make();
  const auto other = kind.make();
  {
    const auto first = subject.workload->start(*one);
    first->advance(2);
    const auto second = subject.workload->start(*other);
    second->advance(1);
    EXPECT_EQ(first_value(*first), 0.25);
    first->advance(1);
    EXPECT_EQ(first_value(*second), 0.5);
    EXPECT_EQ(first_value(*first), 0.125);
  }
  EXPECT_EQ(one->read<double>(own.range()), std::vector<double>(16, 1.0));
}

TEST_F(SolverOptions, AnAdoptedProgramIsListedWithoutADevice) {
  program.definitions = {
      definition_of({.name = "loop", .state = {borrow("x", static_cast<float*>(nullptr), 4)}})};
  ASSERT_TRUE(exits(cli::success, {"list"}));
  EXPECT_TRUE(contains(out, "loop  fixed size"));
  EXPECT_TRUE(exits(exits(cli::success, {"list", "--require-gpu"}) ? cli::bad_input : cli::bad_environment,
                    {"run", "loop", "--out", "out.h5"}));
}

}  // namespace
}  // namespace lockstep::test
