// Runs that are killed, stopped, starved of disk or blown up. In the GPU tests they move between GPU and CPU.
#include <chrono>
#include <csignal>
#include <random>
#include <thread>

#include <fmt/format.h>

#include <lockstep/io/stored_run.hpp>
#include <lockstep/run/recorder.hpp>
#include <lockstep/tests/support/child.hpp>

namespace lockstep::test {
namespace {

namespace fs = std::filesystem;

class LongRun : public SubjectCommandTest {
 protected:
  static Words command(const char* file, const std::string& strategy, const Words& settings) {
    Words words{"run",        "case.toml", "--out", file,           "--resume",
                "--strategy", strategy,    "--set", "time.dt=0.001"};
    for (const std::string& setting : settings) words.insert(words.end(), {"--set", setting});
    return words;
  }
  static std::string fast() { return on_gpu() ? "fused-step" : "cpu-fused"; }
  static std::int64_t steps_done(const char* file) {
    return fs::exists(file) ? StoredRun(file).checkpoint().whole_attribute("steps_done") : 0;
  }

  void expect_same_as_unbroken(const char* file, const Words& settings) {
    ASSERT_TRUE(exits(cli::success, command("whole.h5", "cpu-fused", settings)));
    for (const char* name :
         {"/state", "/probes/t", "/probes/u", "/probes/pi", "/snapshots/t", "/snapshots/state"})
      EXPECT_EQ(hash_of(read_all(file, name)), hash_of(read_all("whole.h5", name))) << name;
  }
};

TEST_F(LongRun, FiftyKillsLoseNothingButTheStepsSinceACheckpoint) {
  constexpr int interval = 7;
  Words settings{"time.steps=1e6", "output.checkpoint_every=7", "output.snapshot_every=20",
                 "output.probe_every=3"};
  const Words strategies =
      on_gpu() ? Words{"fused-step", "cpu-fused", "graph", "cpu", "cpu-fused"} : Words{"cpu-fused", "cpu"};
  std::mt19937 random(50);
  std::int64_t done = 0;
  for (int kills = 0; kills < 50; ++kills) {
    fs::remove("out.h5.partial");
    Child child(command("out.h5", strategies[kills % strategies.size()], settings));
    // Every fifth is killed while it starts. The others, some time after they have made a checkpoint.
    ASSERT_TRUE(child.wait_until([&] {
      return kills % 5 == 3 ? fs::exists("out.h5.partial") : steps_done("out.h5") > done;
    })) << read_text("child.log");
    std::this_thread::sleep_for(std::chrono::microseconds(random() % (kills % 5 == 3 ? 2000 : 20'000)));
    ASSERT_EQ(child.end(SIGKILL), -SIGKILL) << read_text("child.log");

    const std::int64_t now = steps_done("out.h5");
    EXPECT_EQ(now % interval, 0);
    EXPECT_GE(now, done + (kills % 5 == 3 ? 0 : interval));
    done = now;
  }
  settings[0] = fmt::format("time.steps={}", done + 10);
  ASSERT_TRUE(exits(cli::success, command("out.h5", fast(), settings)));
  settings[1] = "output.checkpoint_every=0";
  expect_same_as_unbroken("out.h5", settings);
  for (const char* left :
       {"out.h5.partial", "out.h5.partial-state", "out.h5.journal", "out.h5.journal-state", "out.h5.lock"})
    EXPECT_FALSE(fs::exists(left)) << left;
}

TEST_F(LongRun, NoMoreThanOneIntervalIsEverAheadOfTheCheckpoint) {
  Case spec = seeded_case(0, 1, 20);
  spec.steps = 100;
  spec.output.checkpoint_every = 7;
  RunRequest request{"out.h5"};
  int looks = 0;
  request.progress = [&](double /*share*/, std::int64_t steps) {
    EXPECT_LE(steps - steps_done("out.h5"), 7);
    return ++looks > 0;
  };
  record_run(*named(spec).workload, *subject_kind("fused-step").make(), request);
  EXPECT_GT(looks, 14);
}

TEST_F(LongRun, SignalsCheckpointAndStop) {
  Words settings{"time.steps=1e9", "output.probe_every=50"};
  for (const int signal : {SIGINT, SIGTERM}) {
    Child child(command("out.h5", fast(), settings));
    ASSERT_TRUE(child.wait_until([] { return fs::exists("out.h5.partial"); }));
    EXPECT_TRUE(exits(cli::bad_environment, command("out.h5", "cpu", settings)));
    EXPECT_TRUE(contains(err, "another process is writing it"));
    EXPECT_EQ(child.end(signal), 128 + signal);
    EXPECT_TRUE(contains(read_text("child.log"), "holds a checkpoint"));
    EXPECT_EQ(Hdf5File("out.h5", Hdf5File::Mode::read).text_attribute("status"), "unfinished");
  }
  settings[0] = fmt::format("time.steps={}", steps_done("out.h5") + 60);
  ASSERT_TRUE(exits(cli::success, command("out.h5", "cpu", settings)));
  expect_same_as_unbroken("out.h5", settings);
}

TEST_F(LongRun, FullDiskKeepsTheLastCheckpoint) {
  const Words settings{"time.steps=2000", "output.checkpoint_every=100", "output.snapshot_every=20"};
  EXPECT_EQ(Child(command("out.h5", "cpu-fused", settings), 500'000).end(), cli::bad_environment);
  EXPECT_TRUE(contains(read_text("child.log"), "cannot write"));
  EXPECT_TRUE(contains(read_text("child.log"), "File too large"));
  EXPECT_GE(steps_done("out.h5"), 100);
  ASSERT_TRUE(exits(cli::success, command("out.h5", fast(), settings)));
  expect_same_as_unbroken("out.h5", settings);
}

TEST_F(LongRun, CutFileIsRefusedAndLeftAlone) {
  ASSERT_TRUE(exits(cli::success, command("out.h5", fast(), {})));
  const auto half = fs::file_size("out.h5") / 2;
  fs::resize_file("out.h5", half);
  EXPECT_TRUE(exits(cli::bad_input, command("out.h5", fast(), {"time.steps=30"})));
  EXPECT_TRUE(contains(err, "cannot read out.h5"));
  EXPECT_TRUE(contains(err, "truncated"));
  EXPECT_EQ(fs::file_size("out.h5"), half);
}

TEST_F(LongRun, BlowUpNamesItsFirstStepAndKeepsWhatCameBefore) {
  for (const char* probes : {"output.probes=[1.1]", "output.probes=[]"}) {
    fs::remove("out.h5");
    fs::remove("whole.h5");
    Words settings{"time.steps=500", "time.dt=3", "output.snapshot_every=30", probes};
    ASSERT_TRUE(exits(cli::check_failed, command("out.h5", fast(), settings)));
    const std::int64_t last_good = steps_done("out.h5");
    for (const std::string& part : {fmt::format("not finite after step {}: ", last_good + 1),
                                    std::string("(l, m) = ("), std::string("at r* = ")})
      EXPECT_TRUE(contains(err, part));
    settings[0] = fmt::format("time.steps={}", last_good);
    expect_same_as_unbroken("out.h5", settings);
    settings[0] = fmt::format("time.steps={}", last_good + 1);
    EXPECT_TRUE(exits(cli::check_failed, command("whole.h5", "cpu", settings)));
  }
}

TEST_F(LongRun, HostMemoryDoesNotGrowWithTheSteps) {
  const auto peak = [&](const char* file, const char* steps) {
    Child child(command(file, fast(),
                        {steps, "time.dt=1e-5", "grid.points=9", "output.probes=[-5,-2.5,0,2.5,5]",
                         "output.snapshot_every=1000"}));
    EXPECT_EQ(child.end(), cli::success);
    return child.peak_kilobytes();
  };
  const long brief = peak("brief.h5", "time.steps=30000");
  const long longer = peak("long.h5", "time.steps=150000");
  EXPECT_GT(fs::file_size("long.h5") - fs::file_size("brief.h5"), 50'000'000U);
  EXPECT_LT(longer - brief, 12'000);
}

}  // namespace
}  // namespace lockstep::test
