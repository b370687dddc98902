// The commands on recordings, as far as they need no GPU.
#include <lockstep/bench/gate/recorded_runs.hpp>
#include <lockstep/capture/record/time_samples.hpp>
#include <lockstep/tests/record/by_hand.hpp>
#include <lockstep/tests/support/live_gate.hpp>

namespace lockstep::test {
namespace {

using RecordingCommands = CommandTest;

TEST_F(RecordingCommands, GraphAndReportOpenOne) {
  HandMade().save("app.rec");
  ASSERT_TRUE(exits(0, {"graph", "app.rec"}));
  for (const char* part : {"\"a<b\"", "\"first\"", "copy to the host at <app>.cu:7"})
    EXPECT_TRUE(contains(out, part));
  ASSERT_TRUE(exits(0, {"report", "app.rec", "--out", "page.html"}));
  for (const char* part : {"at &#60;app&#62;.cu:7", "took 100 us a step", "need 1 graph", "8 B, pageable"})
    EXPECT_TRUE(contains(read_text("page.html"), part));
  EXPECT_TRUE(exits(2, {"graph", "app.rec"}, {"recording.steps=5"}));
  EXPECT_TRUE(exits(2, {"run", "app.rec", "--out", "app.h5"}));
  EXPECT_TRUE(exits(2, {"verify", "rk4", "--json", "app.rec"}));
  EXPECT_TRUE(contains(err, "is a recording"));
}

TEST_F(RecordingCommands, OnlyItsOwnerMayReadOneAndItHoldsNoOtherData) {
  namespace fs = std::filesystem;
  HandMade().save("app.rec");
  fs::permissions("app.rec", fs::perms::all);
  HandMade().save("app.rec");
  EXPECT_EQ(fs::status("app.rec").permissions(), fs::perms::owner_read | fs::perms::owner_write);
  EXPECT_FALSE(contains(read_text("app.rec"), "no blob"));
  const record::RecordingFile file("app.rec");
  EXPECT_EQ(file.bytes_of(file.run().window.regions.at(0).end.at(0)), "and then");
}

TEST_F(RecordingCommands, EveryChangedByteAndEveryCutIsRefused) {
  HandMade().save("app.rec");
  const std::string whole = read_text("app.rec");
  for (std::size_t at = 0; at < whole.size(); ++at) {
    std::string changed = whole;
    changed[at] = static_cast<char>(changed[at] ^ (1U << at % 8));
    for (const std::string& text : {changed, whole.substr(0, at)})
      EXPECT_THROW(record::RecordingFile{NamelessFile(text).path()}, InputError) << at;
  }
  write_text("cut.rec", whole.substr(0, whole.size() / 2));
  for (const Words& words : {Words{"verify", "cut.rec"},
                             {"bench", "cut.rec"},
                             {"graph", "cut.rec"},
                             {"gate", "app.rec", "cut.rec"},
                             {"report", "cut.rec", "--out", "page.html"}}) {
    EXPECT_TRUE(exits(2, words));
    EXPECT_TRUE(contains(err, "cut short"));
  }
  std::string later = whole;
  write_text("later.rec", later.replace(later.rfind("version\": 1"), 11, "version\": 2"));
  EXPECT_TRUE(exits(2, {"graph", "later.rec"}));
  EXPECT_TRUE(contains(err, "format_version 2"));
}

TEST_F(RecordingCommands, TheGateSaysWhatItCouldNotJudge) {
  HandMade made;
  made.save("base.rec");
  made.run.is_whole = false;
  made.run.step_start = "another";
  made.save("head.rec");
  EXPECT_TRUE(exits(3, {"gate", "base.rec", "head.rec", "--out", "gate.json"}));
  EXPECT_TRUE(contains(out, "the run of head was cut short"));
  EXPECT_TRUE(exits(0, {"report", "gate.json", "--out", "page.html"}));
  EXPECT_TRUE(exits(2, {"gate", "base.rec", "case.toml"}));
  EXPECT_TRUE(exits(2, {"gate", "base.rec", "head.rec", "rk4"}));
  // With every row waived, nothing has been compared.
  EXPECT_TRUE(exits(3, {"gate", "base.rec", "head.rec", "--allow", "incomplete"}));
}

/// The rows that are neither the same nor identical, with a star for a fault.
std::string differences_after(const std::function<void(record::RecordedRun&)>& change,
                              double gpu_seconds = 50e-6, const GateOptions& options = {}) {
  const HandMade base;
  HandMade head;
  change(head.run);
  std::string text;
  for (const Change& row : compare_recorded_runs({"app", base.run, head.run, false, gpu_seconds}, options)) {
    if (row.verdict != Verdict::same && row.verdict != Verdict::identical)
      text += row.strategy + " " + word_of(row.verdict) + (row.faults.empty() ? ";" : "*;");
  }
  return text;
}

TEST(RecordedRuns, ResultsAreComparedAtEqualStepsAndAtTheEnd) {
  const auto ending_with = [](const std::vector<record::Checksums::Array>& arrays) {
    return [=](record::RecordedRun& run) { run.at_end = arrays; };
  };
  const record::Checksums::Array state = array_of(1, 42), table = array_of(2, 7);
  const std::string fails = "results DIFFERS*;", is_open = "results inconclusive;";
  EXPECT_EQ(differences_after([](auto&) {}), "");
  for (const int index : {0, 1, 2})
    EXPECT_EQ(differences_after([=](auto& run) { run.checksums[index].arrays[0] = array_of(1, 9); }), fails);
  EXPECT_EQ(differences_after(ending_with({array_of(1, 9), table})), fails);
  EXPECT_EQ(differences_after(ending_with({array_of(1, 9), table}), 0, {.allowed = {"hash"}}),
            "results DIFFERS;");
  EXPECT_EQ(differences_after([](auto& run) { run.exit_status = 1; }, 0, {.allowed = {"hash"}}), fails);
  EXPECT_EQ(differences_after(ending_with({state, array_of(2, 9)})), fails);
  EXPECT_EQ(differences_after(ending_with({array_of(1, 3, 64), table, array_of(3, 42)})), "");
  EXPECT_EQ(differences_after(ending_with({{1, 8, {9, 42, 42}}, table})), "");
  EXPECT_EQ(differences_after(ending_with({{1, 8, {9, 9, 42}}, table})), is_open);
  EXPECT_EQ(differences_after(ending_with({array_of(1, 42, 16), table})), is_open);
  EXPECT_EQ(differences_after(ending_with({})), is_open);
  EXPECT_EQ(differences_after([](record::RecordedRun& run) {
              for (record::Checksums& checksums : run.checksums)
                checksums.arrays[1] = run.at_end[1] = array_of(2, 9);
            }),
            is_open);
}

TEST(RecordedRuns, StepsThatMayBeOutOfLineAreNotHeldAgainstHead) {
  const auto shifted = [](std::int64_t steps, std::uint64_t last, bool has_threads = false) {
    return [=](record::RecordedRun& run) {
      run.steps = run.checksums[2].step = steps;
      run.has_several_threads = has_threads;
      run.checksums[0].arrays[0] = array_of(1, 9);
      run.at_end[0] = array_of(1, last);
    };
  };
  EXPECT_EQ(differences_after(shifted(999, 42)), "");
  EXPECT_EQ(differences_after(shifted(1000, 42, true)), "");
  EXPECT_EQ(differences_after(shifted(1000, 43, true)), "results DIFFERS*;");
  EXPECT_EQ(differences_after(shifted(999, 43)), "results DIFFERS*;");
  EXPECT_EQ(differences_after(shifted(500, 43, true)), "results inconclusive;own time inconclusive;");
}

TEST(RecordedRuns, MoreWorkFails) {
  EXPECT_EQ(differences_after([](auto& run) { ++run.totals.launches; }), "launches DIFFERS*;");
  EXPECT_EQ(differences_after([](auto& run) { ++run.totals.kernels; }), "kernels DIFFERS*;");
  EXPECT_EQ(differences_after([](auto& run) { ++run.totals.waits; }), "waits DIFFERS*;");
  EXPECT_EQ(differences_after([](auto& run) { ++run.totals.copied_bytes; }), "copied bytes DIFFERS*;");
  EXPECT_EQ(differences_after([](auto& run) { run.totals.launches = 0; }), "");
}

TEST(RecordedRuns, TheMarginOfTheOwnTimeGrowsWithTheHostsShare) {
  const auto with_step = [](double microseconds) {
    return [=](record::RecordedRun& run) { run.step_seconds = 1e-6 * microseconds; };
  };
  EXPECT_EQ(differences_after(with_step(150)), "own time slower*;");
  EXPECT_EQ(differences_after(with_step(133)), "own time inconclusive;");
  EXPECT_EQ(differences_after(with_step(133), 0), "");
  EXPECT_EQ(differences_after(with_step(115)), "");
  EXPECT_EQ(differences_after([](auto& run) { run.gpu = "another"; }),
            "GPU time inconclusive;own time inconclusive;");
}

TEST(RecordedRuns, SlowerHostCodeFailsEvenIfItIsLittleOfTheStep) {
  const auto verdict_for = [](double host_us, double step_us) {
    HandMade base, head;
    std::tie(base.run.host_seconds, base.run.step_seconds) = std::pair(100e-6, 1000e-6);
    std::tie(head.run.host_seconds, head.run.step_seconds) = std::pair(1e-6 * host_us, 1e-6 * step_us);
    return compare_recorded_runs({"app", base.run, head.run, false, 900e-6}, {}).back().verdict;
  };
  EXPECT_EQ(verdict_for(200, 1100), Verdict::slower);
  EXPECT_EQ(verdict_for(140, 1060), Verdict::same);
  EXPECT_EQ(verdict_for(200, 1000), Verdict::same) << "the GPU's work hides it";
}

TEST(RecordedRuns, MoreTimeOnTheGpuFails) {
  const auto with_time = [](record::TimeBounds time, bool has_streams = false) {
    return [=](record::RecordedRun& run) {
      run.totals.gpu_time = time;
      run.window.has_several_streams = has_streams;
    };
  };
  EXPECT_EQ(differences_after(with_time({0.058, 0.06})), "GPU time slower*;");
  EXPECT_EQ(differences_after(with_time({0.052, 0.09})), "");
  EXPECT_EQ(differences_after(with_time({0.046, 0.09})), "");
  EXPECT_EQ(differences_after(with_time({0.058, 0.06}, true)), "");
}

TEST(RecordedRuns, MoreTimeOnTheGpuFailsThoughItsBoundsOverlap) {
  // The GPU is idle at each launch, and waits for a share of the time that the host takes for it.
  const auto run_with = [](double late_us, double launch_us) {
    record::TimeSamples samples;
    for (int step = 0; step < 2000; ++step) {
      const std::array us{2.0, 2.0, step < 1000 ? 50 : late_us};
      for (std::size_t kernel = 0; kernel < us.size(); ++kernel) {
        if (const int weight = samples.weight_of_next(kernel); weight > 0)
          samples.add(kernel, weight, 1e-6 * (us.at(kernel) + 2 + launch_us / 2), 1e-6 * launch_us);
      }
    }
    record::RecordedRun run = HandMade().run;
    run.totals.gpu_time = samples.bounds();
    return run;
  };
  const auto verdict_for = [&](double late_us, double launch_us) {
    const std::vector<Change> rows =
        compare_recorded_runs({"app", run_with(50, 8), run_with(late_us, launch_us), false, 50e-6}, {});
    return std::ranges::find(rows, "GPU time", &Change::strategy)->verdict;
  };
  EXPECT_EQ(verdict_for(80, 8), Verdict::slower);
  for (const double launch_us : {2, 4, 8, 16, 32}) EXPECT_EQ(verdict_for(50, launch_us), Verdict::same);
}

TEST(RecordedRuns, ALongKernelAfterTheLoopIsSlower) {
  EXPECT_EQ(differences_after([](auto& run) { run.totals.last_waits_seconds = 0.005; }), "");
  EXPECT_EQ(differences_after([](auto& run) { run.totals.last_waits_seconds = 5; }), "GPU time slower*;");
}

TEST(RecordedRuns, WhatIsCopiedToTheHostIsAResult) {
  const auto copying = [](const record::Downloads& copies) {
    return [=](record::RecordedRun& run) { run.downloads = {copies}; };
  };
  EXPECT_EQ(differences_after(copying({8, 1000, {9, 9, 9}})), "results DIFFERS*;");
  EXPECT_EQ(differences_after(copying({8, 1000, {9, 9, 5}})), "results inconclusive;");
  EXPECT_EQ(differences_after(copying({8, 1000, {9, 5, 5}})), "");
  EXPECT_EQ(differences_after(copying({8, 100, {9, 9, 9}})), "results inconclusive;");
  EXPECT_EQ(differences_after(copying({4, 1000, {5, 5, 5}})), "results inconclusive;");
  EXPECT_EQ(differences_after([](auto& run) { run.left_out = {"a second GPU"}; }), "results inconclusive;");
}

class RecordCommand : public LiveGate {
 protected:
  void SetUp() override {
    if (program.recorder.value().empty()) GTEST_SKIP() << "this build cannot record";
    CommandTest::SetUp();  // NOLINT(bugprone-parent-virtual-call): it needs no strategy
  }
  static Words recording(const std::string& script) {
    return {"record", "--out", "app.rec", "--", "sh", "-c", script};
  }
  static std::ptrdiff_t files() { return std::distance(std::filesystem::directory_iterator("."), {}); }
};

TEST_F(RecordCommand, RefusesBadUsageBeforeItRunsAnything) {
  for (Words words : {Words{"record", "--out", "case.toml"},
                      {"record", "--out", "absent/app.rec"},
                      {"record", "--out", "/dev/null"},
                      {"record", "--out", "a", "--period", "3", "--kernel", "k"},
                      {"bench", "rk4"},
                      {"bench", "--out", "case.toml"},
                      {"verify", "--window", "0"},
                      {"verify", "--strategies", "absent"}}) {
    words.insert(words.end(), {"--", "touch", "ran"});
    EXPECT_FALSE(exits(0, words));
  }
  EXPECT_TRUE(exits(2, {"record", "--out", "app.rec"}));
  EXPECT_TRUE(exits(2, {"bench", "rk4", "--kernel", "k"}));
  EXPECT_TRUE(exits(2, {"record", "--out", "app.rec", "--", "./absent"}));
  EXPECT_TRUE(contains(err, "cannot start ./absent"));
  EXPECT_EQ(Child(recording("touch ran"), RLIM_INFINITY, {"env", "CUDA_INJECTION64_PATH=/profiler.so"}).end(),
            3);
  EXPECT_TRUE(contains(read_text("child.log"), "a profiler is already attached"));
  EXPECT_EQ(files(), 2);
}

TEST_F(RecordCommand, AProgramThatFailsKeepsItsStatusAndAnEarlierRecording) {
  HandMade().save("app.rec");
  const std::string before = read_text("app.rec");
  EXPECT_TRUE(exits(9, recording("exit 9")));
  EXPECT_TRUE(contains(err, "nothing was recorded"));
  EXPECT_TRUE(exits(128 + SIGKILL, recording("kill -9 $$")));
  EXPECT_FALSE(exits(0, recording("true")));
  EXPECT_EQ(read_text("app.rec"), before);
  EXPECT_EQ(files(), 2);
}

TEST_F(RecordCommand, EachTaskOfSlurmHasItsOwnFile) {
  write_text("app.3.rec", "a user's notes");
  EXPECT_EQ(
      Child(recording("exit 9"), RLIM_INFINITY, {"env", "SLURM_STEP_NUM_TASKS=4", "SLURM_PROCID=3"}).end(),
      2);
  EXPECT_TRUE(contains(read_text("child.log"), "app.3.rec is not a recording"));
  EXPECT_EQ(
      Child(recording("exit 9"), RLIM_INFINITY, {"env", "SLURM_STEP_NUM_TASKS=1", "SLURM_PROCID=3"}).end(),
      9);
}

TEST_F(RecordCommand, NoProcessOutlivesASignal) {
  for (const int signal : {SIGTERM, SIGINT, SIGKILL}) {
    std::filesystem::remove("pids");
    Child child(recording("echo $$ >pid; mv pid pids; exec sleep 100"), RLIM_INFINITY, {"setsid"});
    ASSERT_TRUE(child.wait_until([] { return std::filesystem::exists("pids"); }));
    EXPECT_EQ(child.end(signal), signal == SIGKILL ? -signal : 128 + signal);
    EXPECT_TRUE(none_left_soon());
    EXPECT_EQ(files(), 3);
  }
}

}  // namespace
}  // namespace lockstep::test
