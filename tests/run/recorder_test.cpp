// What the recorder gives to a user's solver, and to each small workload.
#include <limits>
#include <numeric>

#include <fmt/format.h>

#include <lockstep/api/odeint.hpp>
#include <lockstep/api/program.hpp>
#include <lockstep/core/snapshot.hpp>
#include <lockstep/run/recorder.hpp>
#include <lockstep/run/resume.hpp>
#include <lockstep/strategies/registry.hpp>
#include <lockstep/tests/support/command_test.hpp>

namespace lockstep::test {
namespace {

using Doubles = std::vector<double>;

/// Each step adds `push` to x, and multiplies `push` by `growth`. Only x and three constants
/// are in the state.
Definition drifting(double first_x = 1, std::size_t points = 32) {
  const auto build = [=](const Settings& settings) {
    const odeint::State x(settings.place(), Doubles(points, first_x));
    const odeint::State push(settings.place(), Doubles(points, 1));
    odeint::Recorder recorder;
    recorder.add(odeint::StageSum{x, {x, push}, {1.0, 1.0}});
    recorder.add(odeint::StageSum{push, {push}, {settings.real("growth")}});
    return Solver{recorder.take(),
                  {{"x", x.values},
                   {"single", Array<float>(settings.place(), std::vector{0.1F, -0.0F})},
                   {"whole", Array<std::int32_t>(settings.place(), std::vector{-7, 1 << 30})},
                   {"small", Array<std::uint8_t>(settings.place(), std::vector<std::uint8_t>{255})}}};
  };
  return {"drift", build, {Parameter::real("growth", 1.01, 0, 1e300)}, 40};
}

class Recording : public SubjectCommandTest {
 protected:
  void SetUp() override {
    SubjectCommandTest::SetUp();
    program.definitions = {drifting()};
  }

  static const char* usual() { return on_gpu() ? "graph-while" : "cpu"; }
  testing::AssertionResult runs(int status, const char* file, const Words& settings,
                                const char* strategy = usual(), const char* case_name = "drift") {
    return exits(status, {"run", case_name, "--out", file, "--resume", "--strategy", strategy}, settings);
  }
  static Hdf5File open(const char* file) { return {file, Hdf5File::Mode::read}; }
  static std::string hash_in(const char* file) { return open(file).text_attribute("state_hash"); }

  std::string record(const RunRequest& request, const Words& settings) {
    const NamedCase subject =
        adopt::with_definitions({}, program.definitions, program.float_flags).load("drift", settings);
    return record_run(*subject.workload, *Registry().find(usual()).make(), request);
  }
};

TEST_F(Recording, ResumedSolverHasTheFileOfAnUnbrokenOne) {
  ASSERT_TRUE(runs(cli::success, "whole.h5", {"output.snapshot_every=8"}));
  for (const auto& [steps, strategy] :
       {std::pair{3, usual()}, {16, "cpu"}, {17, usual()}, {40, usual()}, {40, "cpu"}}) {
    ASSERT_TRUE(runs(cli::success, "parts.h5",
                     {"output.snapshot_every=8", fmt::format("output.checkpoint_every={}", steps),
                      fmt::format("drift.steps={}", steps)},
                     strategy));
    EXPECT_FALSE(contains(err, "again")) << "it continues from the checkpoint";
  }
  EXPECT_EQ(hash_in("parts.h5"), hash_in("whole.h5"));
  EXPECT_EQ(read_all("parts.h5", "/snapshots/step"), (Doubles{0, 8, 16, 24, 32, 40}));
  EXPECT_EQ(read_all("parts.h5", "/snapshots/state/x"), read_all("whole.h5", "/snapshots/state/x"));
  EXPECT_EQ(open("parts.h5").read("/snapshots/state/x", {5, 0, 0}, {1, 1, 32}),
            read_all("whole.h5", "/state/x"));
  EXPECT_EQ(read_all("parts.h5", "/state/whole"), (Doubles{-7, 1 << 30}));
}

TEST_F(Recording, StopRequestLeavesACheckpointAndProgressIsReported) {
  RunRequest request{"out.h5"};
  Doubles fractions;
  request.progress = [&](double fraction, std::int64_t steps) {
    fractions.push_back(fraction);
    return steps < 10;
  };
  EXPECT_THROW(record(request, {"output.checkpoint_every=5"}), Interrupted);
  EXPECT_EQ(fractions.front(), 0);
  EXPECT_EQ(fractions.back(), 0.25);
  EXPECT_EQ(open("out.h5").text_attribute("status"), "unfinished");
  ASSERT_TRUE(runs(cli::success, "out.h5", {}));
  ASSERT_TRUE(runs(cli::success, "whole.h5", {}));
  EXPECT_EQ(hash_in("out.h5"), hash_in("whole.h5"));
}

TEST_F(Recording, ExistingFileIsLookedForUnderTheLock) {
  write_text("out.h5", "written after the command's own check");
  EXPECT_THROW(record({"out.h5"}, {}), InputError);
  EXPECT_EQ(read_text("out.h5"), "written after the command's own check");
}

TEST_F(Recording, FirstStepThatIsNotFiniteIsNamed) {
  // push is 1e10^n after n steps, so it overflows in step 31, and reaches x in the next.
  ASSERT_TRUE(runs(cli::check_failed, "out.h5", {"drift.growth=1e10", "drift.steps=1000"}));
  EXPECT_TRUE(
      contains(err, "not finite after step 32: x, index 0 is inf. out.h5 holds the run up to step 31"));
  EXPECT_EQ(open("out.h5").text_attribute("status"), "failed");
  ASSERT_TRUE(runs(cli::success, "whole.h5", {"drift.growth=1e10", "drift.steps=31"}));
  EXPECT_EQ(hash_in("out.h5"), hash_in("whole.h5"));
}

TEST_F(Recording, StateThatStartsAtInfinityIsJudgedByItsEnd) {
  program.definitions = {drifting(std::numeric_limits<double>::infinity())};
  EXPECT_TRUE(runs(cli::check_failed, "stays.h5", {}));
  EXPECT_TRUE(contains(err, "the last state is not finite"));

  program.definitions[0].build = [](const Settings& settings) {
    const Array<double> distance(settings.place(), Doubles{std::numeric_limits<double>::infinity()});
    const Array<double> found(settings.place(), Doubles{3});
    return Solver{{Segment("step", {{"find", Copy{}, {found.range()}, {distance.range()}}})},
                  {{"distance", distance}}};
  };
  ASSERT_TRUE(runs(cli::success, "search.h5", {}));
  EXPECT_EQ(read_all("search.h5", "/state/distance"), Doubles{3});
}

TEST_F(Recording, InfinitiesOnTheWayAreAllowedAndTheFirstNanIsNamed) {
  // x takes the next of these values in each step.
  const auto queued = [](const Doubles& values) {
    return Definition{"drift",
                      [=](const Settings& settings) {
                        const Array<double> line(settings.place(), values);
                        const Array<double> rest(settings.place(), values.size() - 1);
                        const Array<double> x(settings.place(), Doubles{values[0]});
                        return Solver{
                            {Segment("shift", {{"take", Copy{}, {line.range(1, rest.size())}, {rest.range()}},
                                               {"put", Copy{}, {rest.range()}, {line.range(0, rest.size())}},
                                               {"x", Copy{}, {line.range(0, 1)}, {x.range()}}})},
                            {{"x", x}}};
                      },
                      {},
                      std::ssize(values) - 1};
  };
  constexpr double inf = std::numeric_limits<double>::infinity();
  constexpr double nan = std::numeric_limits<double>::quiet_NaN();
  for (const char* every : {"output.snapshot_every=0", "output.snapshot_every=1"}) {
    const auto ends = [&](int status, const Doubles& values) {
      std::filesystem::remove("out.h5");
      program.definitions = {queued(values)};
      return runs(status, "out.h5", {every});
    };
    EXPECT_TRUE(ends(cli::success, {1, inf, 2, inf, 3}));
    EXPECT_TRUE(ends(cli::success, {nan, nan, 1}));
    EXPECT_TRUE(ends(cli::check_failed, {inf, 1, inf, 2, nan, nan, nan}));
    EXPECT_TRUE(contains(err, "the state has a NaN after step 4"));
    EXPECT_TRUE(ends(cli::check_failed, {1, 2, inf, inf, nan, nan}));
    EXPECT_TRUE(contains(err, "not finite after step 2: x, index 0 is inf"));
  }
  EXPECT_EQ(read_all("out.h5", "/snapshots/state/x"), (Doubles{1, 2}));
}

TEST_F(Recording, EditedSolverIsNotResumedAndASweepRunsItAnew) {
  const Words sweep{"sweep", "drift", "--axis", "drift.growth=2", "--out", "runs", "--strategy", usual()};
  const char* file = "runs/drift.growth=2.h5";
  ASSERT_TRUE(exits(cli::success, sweep, {"drift.steps=15"}));
  program.definitions = {drifting(2)};
  EXPECT_TRUE(runs(cli::bad_input, file, {"drift.growth=2"}));
  EXPECT_TRUE(contains(err, "reaches another state after 10 steps, so the solver has changed"));
  ASSERT_TRUE(exits(cli::success, sweep, {"drift.steps=20"}));
  EXPECT_EQ(read_all(file, "/state/x"), Doubles(32, 2 + (1 << 20) - 1));
  program.definitions = {drifting(2, 64)};
  ASSERT_TRUE(exits(cli::success, sweep, {"drift.steps=21"}));
  EXPECT_TRUE(contains(err, "it is now runs/drift.growth=2.h5.old2"));
  for (const char* turn : {"first", "second"})
    EXPECT_TRUE(exits(cli::check_failed, sweep, {"drift.steps=2000"})) << turn;
  EXPECT_TRUE(contains(err, "holds a run that failed; it is now"));
}

TEST_F(Recording, ASweepNeverMixesTheResultsOfTwoSolvers) {
  const Words sweep{"sweep", "drift", "--axis", "drift.growth=1", "--out", "runs", "--strategy", usual()};
  for (const double first_x : {1, 2}) {
    program.definitions = {drifting(first_x)};
    for (const bool is_finished : {false, true}) {
      ASSERT_TRUE(exits(cli::success, sweep));
      EXPECT_EQ(err.find("running") == std::string::npos, is_finished) << err;
      EXPECT_EQ(read_all("runs/drift.growth=1.h5", "/state/x"), Doubles(32, first_x + 40));
    }
  }
}

/// Stands in for a solver so large that a state saved only for a comparison has no values.
class HugeSolver final : public Workload {
 public:
  explicit HugeSolver(const Workload& inner) : inner_(inner) {}

  [[nodiscard]] Description describe() const override { return inner_.describe(); }
  [[nodiscard]] std::unique_ptr<Run> start(Strategy& strategy) const override {
    return std::make_unique<HugeRun>(inner_.start(strategy));
  }

 private:
  struct HugeRun final : Run {
    explicit HugeRun(std::unique_ptr<Run> run) : inner(std::move(run)) {}

    void advance(std::int64_t steps) override { inner->advance(steps); }
    std::int64_t step() override { return inner->step(); }
    Fields state() override { return inner->state(); }
    Fields state_to_compare() override {
      Fields fields = state();
      for (Field& field : fields) field.snapshot = std::make_shared<const Snapshot>();
      return fields;
    }
    void restart() override { inner->restart(); }
    std::future<Checkpoint> save() override { return inner->save(); }
    void restore(const Checkpoint& checkpoint) override { inner->restore(checkpoint); }

    std::unique_ptr<Run> inner;
  };

  const Workload& inner_;
};

TEST_F(Recording, ASweepKnowsAFinishedRunOfAHugeState) {
  ASSERT_TRUE(runs(cli::success, "out.h5", {}, "cpu"));
  const NamedCase subject =
      adopt::with_definitions({}, program.definitions, program.float_flags).load("drift");
  EXPECT_TRUE(is_finished(Registry(), HugeSolver(*subject.workload), "out.h5"));
}

TEST_F(Recording, AChangeThatShowsOnlyLateIsNoticedByAResume) {
  // x moves one place to the left in each step, so a value from the far end of a table arrives late.
  const auto define = [&](const std::function<double(const Settings&)>& late_value) {
    program.definitions[0].build = [=](const Settings& settings) {
      Doubles values(64, 1);
      values[30] = late_value(settings);
      const Array<double> line(settings.place(), values);
      const Array<double> rest(settings.place(), 63);
      const Array<double> x(settings.place(), Doubles{0});
      return Solver{{Segment("shift", {{"take", Copy{}, {line.range(1, 63)}, {rest.range()}},
                                       {"put", Copy{}, {rest.range()}, {line.range(0, 63)}},
                                       {"x", Copy{}, {line.range(0, 1)}, {x.range()}}})},
                    {{"x", x}}};
    };
  };
  define([](const Settings&) { return 2; });
  ASSERT_TRUE(runs(cli::success, "early.h5", {"drift.steps=20"}));
  ASSERT_TRUE(runs(cli::success, "late.h5", {"drift.steps=30"}));
  define([](const Settings&) { return 3; });
  EXPECT_TRUE(runs(cli::bad_input, "late.h5", {}));
  EXPECT_TRUE(contains(err, "reaches another state after 30 steps"));
  ASSERT_TRUE(runs(cli::success, "early.h5", {"drift.steps=30"}));
  EXPECT_EQ(read_all("early.h5", "/state/x"), Doubles{3});

  define([](const Settings& settings) { return settings.real("steps"); });
  ASSERT_TRUE(runs(cli::success, "ramp.h5", {"drift.steps=20"}));
  ASSERT_TRUE(runs(cli::success, "ramp.h5", {"drift.steps=30"}));
  EXPECT_EQ(read_all("ramp.h5", "/state/x"), Doubles{30});
}

TEST_F(Recording, AnEditThatNoArgumentShowsIsNoticedByAResumeAndASweep) {
  const Words sweep{"sweep", "drift", "--axis", "drift.growth=1", "--out", "runs", "--strategy", "cpu"};
  double push = 0;
  program.definitions[0].build = [&](const Settings& settings) {
    const Array<double> x(settings.place(), Doubles{1});
    const Call add({nullptr, [&push, x] { *x.data() += push; }});
    return Solver{{Segment("step", {{"add", add, {}, {x.range()}}})}, {{"x", x}}};
  };
  for (const auto tolerance : {std::optional<Tolerance>(), std::optional(Tolerance{.relative = 1e-9})}) {
    program.definitions[0].tolerance = tolerance;
    std::filesystem::remove("out.h5");
    push += 1;
    ASSERT_TRUE(runs(cli::success, "out.h5", {"drift.steps=20"}, "cpu"));
    ASSERT_TRUE(exits(cli::success, sweep));
    push += 1e-12;
    EXPECT_TRUE(runs(tolerance ? cli::success : cli::bad_input, "out.h5", {"drift.steps=30"}, "cpu"));
    push += 1;
    EXPECT_TRUE(runs(cli::bad_input, "out.h5", {}, "cpu"));
    ASSERT_TRUE(exits(cli::success, sweep));
    EXPECT_NEAR(read_all("runs/drift.growth=1.h5", "/state/x")[0], 1 + 40 * push, 1e-9);
  }
}

TEST_F(Recording, ALargeStateIsStoredAndResumed) {
  constexpr std::size_t points = 2 * Field::values_in_part + 3;
  program.definitions[0].build = [](const Settings& settings) {
    Solver solver = drifting(1, points).build(settings);
    std::vector<std::int64_t> numbers(points);
    std::iota(numbers.begin(), numbers.end(), 0);
    solver.state.emplace_back("numbers", Array<std::int64_t>(settings.place(), numbers));
    return solver;
  };
  for (const char* steps : {"drift.steps=2", "drift.steps=3"}) {
    ASSERT_TRUE(runs(cli::success, "out.h5", {steps, "drift.growth=1"}));
    EXPECT_FALSE(contains(err, "again"));
  }
  EXPECT_TRUE(read_all("out.h5", "/state/x") == Doubles(points, 4));
  EXPECT_EQ(read_all("out.h5", "/state/numbers").back(), points - 1);
}

TEST_F(Recording, SolverThatIsNotDeterministicIsResumedWithAWarning) {
  program.definitions[0].build = [builds = std::make_shared<int>(0)](const Settings& settings) {
    return drifting(++*builds).build(settings);
  };
  ASSERT_TRUE(runs(cli::success, "out.h5", {"drift.steps=15"}));
  ASSERT_TRUE(runs(cli::success, "out.h5", {}));
  EXPECT_TRUE(contains(err, "warning: the solver is not deterministic"));
}

TEST_F(Recording, AddressesAreNeverRestoredFromAFile) {
  program.definitions[0].build = [](const Settings& settings) {
    Solver solver = drifting().build(settings);
    const Array<const std::byte*> start(settings.place(),
                                        std::vector<const std::byte*>{solver.state[0].range.data()});
    const Array<const std::byte*> current(settings.place(), 1);
    solver.step.emplace_back("point", std::vector<Op>{{"point", Copy{}, {start.range()}, {current.range()}}});
    return solver;
  };
  ASSERT_TRUE(runs(cli::success, "out.h5", {"drift.steps=15"}));
  EXPECT_FALSE(open("out.h5").has("/restart"));
  ASSERT_TRUE(runs(cli::success, "out.h5", {}));
  EXPECT_TRUE(contains(err, "computing its 15 steps again"));
}

TEST_F(Recording, FileThatDoesNotFitIsRefusedAndLeftAlone) {
  ASSERT_TRUE(runs(cli::success, "out.h5", {"drift.steps=10"}));
  const std::string before = read_text("out.h5");
  const auto refused = [&](const Words& settings, const char* complaint, const char* case_name = "drift") {
    EXPECT_TRUE(runs(cli::bad_input, "out.h5", settings, usual(), case_name));
    EXPECT_TRUE(contains(err, complaint));
    EXPECT_TRUE(read_text("out.h5") == before);
  };
  refused({"drift.growth=2"}, "drift.growth is 1.01 there and 2 here");
  refused({"drift.steps=9"}, "drift.steps = 9 must be at least the 10");
  refused({"output.snapshot_every=2"}, "output.snapshot_every is absent there and 2 here");
  refused({}, "workload is \"drift\" there and \"rk4\" here", "rk4");
  program.definitions = {drifting(1, 64)};
  refused({}, "it has no /state/x of shape (1, 64)");
}

TEST_F(Recording, DamageIsNamed) {
  ASSERT_TRUE(runs(cli::success, "state.h5", {"drift.steps=10"}));
  std::filesystem::copy_file("state.h5", "restart.h5");
  Hdf5File("state.h5", Hdf5File::Mode::update).write("/state/x", {0, 3}, {1, 1}, Doubles{5});
  Hdf5File("restart.h5", Hdf5File::Mode::update).write("/restart/0", {3}, {1}, Doubles{5});
  EXPECT_TRUE(runs(cli::bad_input, "state.h5", {}));
  EXPECT_TRUE(contains(err, "is damaged: its /state"));
  EXPECT_TRUE(runs(cli::bad_input, "restart.h5", {}));
  EXPECT_TRUE(contains(err, "is damaged: its /restart"));
}

TEST_F(Recording, FileWithOnlyTheStateIsComputedAgainAndCompared) {
  ASSERT_TRUE(runs(cli::success, "out.h5", {"drift.steps=10"}));
  Hdf5File("out.h5", Hdf5File::Mode::update).remove("/restart");
  const std::string before = read_text("out.h5");
  program.definitions = {drifting(2)};
  EXPECT_TRUE(runs(cli::bad_input, "out.h5", {}));
  EXPECT_TRUE(contains(err, "reaches another state after 10 steps"));
  EXPECT_TRUE(read_text("out.h5") == before);

  program.definitions = {drifting()};
  ASSERT_TRUE(runs(cli::success, "out.h5", {}));
  EXPECT_TRUE(contains(err, "computing its 10 steps again"));
  ASSERT_TRUE(runs(cli::success, "whole.h5", {}));
  EXPECT_EQ(hash_in("out.h5"), hash_in("whole.h5"));
}

TEST_F(Recording, SolverCalledOutputKeepsItsOwnTable) {
  program.definitions[0].name = "output";
  ASSERT_TRUE(runs(cli::success, "out.h5", {"output.steps=3", "output.growth=2"}, usual(), "output"));
  EXPECT_EQ(read_all("out.h5", "/state/x"), Doubles(32, 1 + 1 + 2 + 4));
}

TEST_F(Recording, EverySmallWorkloadResumes) {
  std::vector<std::pair<const char*, std::string>> cases{{"rk4", "rk4.passes="},
                                                         {"launch-cost", "graph.passes="}};
  for (const auto& [name, key] : {std::pair{"mlp", "mlp.passes="}, {"sector-svd", "svd.passes="}}) {
    if (!built_in_catalog().load(name).workload->refusal(Registry().find(usual()).target))
      cases.emplace_back(name, key);
  }
  const char* plain = on_gpu() ? "stream" : "cpu";
  for (const auto& [name, key] : cases) {
    SCOPED_TRACE(name);
    for (const char* file : {"parts.h5", "whole.h5"}) std::filesystem::remove(file);
    ASSERT_TRUE(runs(cli::success, "whole.h5", {key + "3", "output.snapshot_every=2"}, plain, name));
    for (const char* steps : {"1", "3", "3"})
      ASSERT_TRUE(runs(cli::success, "parts.h5", {key + steps, "output.snapshot_every=2"}, plain, name));
    EXPECT_EQ(hash_in("parts.h5"), hash_in("whole.h5"));
    EXPECT_EQ(read_all("parts.h5", "/snapshots/step"), (Doubles{0, 2}));
  }
}

TEST_F(Recording, JacobiResumesAtAnyIterationAndGrain) {
  const char* fused = on_gpu() ? "fused" : "cpu-fused";
  const auto solve = [&](int status, const char* file, int cap, const char* strategy) {
    return runs(status, file, {"jacobi.check_every=4", fmt::format("jacobi.max_iterations={}", cap)},
                strategy, "jacobi-small");
  };
  ASSERT_TRUE(solve(cli::success, "whole.h5", 500, usual()));
  for (const auto& [cap, strategy] : {std::pair{3, usual()}, {5, fused}, {10, fused}, {11, usual()}})
    ASSERT_TRUE(solve(cli::check_failed, "parts.h5", cap, strategy));
  for (const int cap : {500, 600}) {
    ASSERT_TRUE(solve(cli::success, "parts.h5", cap, fused));
    EXPECT_TRUE(contains(out, "converged after 28 iterations"));
    EXPECT_EQ(hash_in("parts.h5"), hash_in("whole.h5"));
  }
}

}  // namespace
}  // namespace lockstep::test
