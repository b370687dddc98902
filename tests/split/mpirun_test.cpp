// The commands under a real mpirun. Under the GPU's tests, the ranks share the cards that there are.
#include <fmt/core.h>

#include <lockstep/core/stopwatch.hpp>
#include <lockstep/tests/support/child.hpp>

namespace lockstep::test {
namespace {

class Mpirun : public SubjectCommandTest {
 protected:
  void SetUp() override {
    SubjectCommandTest::SetUp();
    if (IsSkipped()) return;
    if (LOCKSTEP_MPI == 0) GTEST_SKIP() << "this build has no MPI";
    for (const char* name : {"OMPI_ALLOW_RUN_AS_ROOT", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM",
                             "OMPI_MCA_rmaps_base_oversubscribe", "OMPI_MCA_mpi_yield_when_idle"})
      setenv(name, "1", 1);
    setenv("PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe", 1);  // the same for Open MPI 5
    setenv("OMPI_MCA_hwloc_base_binding_policy", "none", 1);               // tests run side by side
  }

  /// `prelude` is a line of shell for each rank, which knows its own as $rank, and whose words are "$@".
  static Words launcher(int ranks, const std::string& prelude = ":") {
    return {"mpirun",
            "-n",
            std::to_string(ranks),
            "sh",
            "-c",
            "rank=${OMPI_COMM_WORLD_RANK:-$PMI_RANK}; echo $$ >pid$rank; " + prelude + "; exec \"$@\"",
            "sh"};
  }
  static std::string planted(int rank, const char* fault) {
    return fmt::format("[ $rank != {} ] || export LOCKSTEP_TEST_FAULT={}", rank, fault);
  }

  static Words with(Words words, const Words& settings) {
    for (const std::string& setting : settings) words.insert(words.end(), {"--set", setting});
    return words;
  }
  static std::string fast() { return on_gpu() ? "fused-step" : "cpu-fused"; }
  static std::string fine() { return on_gpu() ? "graph" : "cpu"; }
  static Words run(const char* file, const Words& settings, const std::string& strategy = fast()) {
    return with({"run", "case.toml", "--out", file, "--resume", "--strategy", strategy}, settings);
  }

  /// Returns the exit status, and puts all that was printed in `out`. A hang is a failure.
  int finish(Child& child) {
    const Stopwatch watch;
    const bool hangs = child.wait_until([&] { return watch.seconds() > 120; });
    const int status = child.end(SIGTERM);
    out = read_text("child.log");
    EXPECT_FALSE(hangs) << out;
    return status;
  }
  testing::AssertionResult ranks_exit(int status, int ranks, const Words& words,
                                      const std::string& prelude = ":") {
    Child child(words, RLIM_INFINITY, launcher(ranks, prelude));
    const int actual = finish(child);
    if (actual == status) return testing::AssertionSuccess();
    return testing::AssertionFailure() << "exit status " << actual << "\n" << out;
  }
  [[nodiscard]] int times_said(const std::string& part) const {
    int count = 0;
    for (std::size_t at = out.find(part); at != std::string::npos; at = out.find(part, at + 1)) ++count;
    return count;
  }

  static void expect_same_files(const char* file, const char* other) {
    for (const char* name : {"/state", "/r_star", "/probes/r_star", "/probes/t", "/probes/u", "/probes/pi",
                             "/snapshots/t", "/snapshots/state"})
      EXPECT_EQ(hash_of(read_all(file, name)), hash_of(read_all(other, name))) << name;
    for (const char* name : {"state_hash", "status", "initial_state_hash"}) {
      EXPECT_EQ(Hdf5File(file, Hdf5File::Mode::read).text_attribute(name),
                Hdf5File(other, Hdf5File::Mode::read).text_attribute(name));
    }
  }
  static void write_case_without_data() {
    std::string text = small_case;
    const std::size_t start = text.find("[[initial]]");
    write_text("case.toml", text.erase(start, text.find("[[source]]") - start));
  }
  static std::int64_t steps_in(const char* file) {
    return Hdf5File(file, Hdf5File::Mode::read).whole_attribute("steps_done");
  }
  /// Ends the run in `file` a few steps on, and compares it with one that never stopped.
  void expect_resumes_whole(const char* file, Words settings) {
    settings.push_back(fmt::format("time.steps={}", steps_in(file) + 9));
    ASSERT_TRUE(ranks_exit(cli::success, 2, run(file, settings)));
    std::filesystem::remove("whole.h5");
    ASSERT_TRUE(exits(cli::success, run("whole.h5", settings, "cpu-fused")));
    expect_same_files(file, "whole.h5");
  }
};

TEST_F(Mpirun, OneTwoThreeAndFiveRanksWriteTheFileOfOneProcess) {
  const Words settings{"seed=1", "output.snapshot_every=7", "equation.lambda=0.01"};
  ASSERT_TRUE(exits(cli::success, run("whole.h5", settings, "cpu")));
  ASSERT_TRUE(exits(cli::success, {"run", "jacobi-small", "--out", "solved.h5", "--strategy", "cpu"}));
  for (const int ranks : {1, 2, 3, 5}) {
    SCOPED_TRACE(ranks);
    ASSERT_TRUE(
        ranks_exit(cli::success, ranks, with({"run", "case.toml", "--out", "out.h5", "--force"}, settings)));
    EXPECT_EQ(times_said("state hash"), 1);
    expect_same_files("out.h5", "whole.h5");
    ASSERT_TRUE(ranks_exit(cli::success, ranks, {"run", "jacobi-small", "--out", "out.h5", "--force"}));
    EXPECT_EQ(hash_of(read_all("out.h5", "/state")), hash_of(read_all("solved.h5", "/state")));
  }
}

TEST_F(Mpirun, VerifyHoldsEachStrategyToOneProcess) {
  ASSERT_TRUE(ranks_exit(cli::success, 3, {"verify", "jacobi-small", "--json", "checks.json"}));
  EXPECT_TRUE(contains(out, "one process"));
  EXPECT_EQ(times_said(" identical "), on_gpu() ? 12 : 3) << out;  // the recorded hash is one of them
  if (on_gpu()) {
    EXPECT_TRUE(contains(out, "'halo exchange by MPI' cannot be captured"));
    EXPECT_TRUE(contains(out, "a WHILE node cannot hold the halo exchange"));
  }
  EXPECT_TRUE(contains(read_text("checks.json"), "\"passed\": true"));

  ASSERT_TRUE(ranks_exit(cli::check_failed, 3, {"verify", "jacobi-small", "--strategies", fine()},
                         planted(2, "stale")));
  EXPECT_TRUE(contains(out, "first differs after step 7, at x, unknown 682"));
}

TEST_F(Mpirun, BenchWritesOneFileThatKnowsItsRanks) {
  const auto bench = [&](const char* file) {
    return Words{"bench",        "case.toml",           "--set", "seed=1", "--seconds", "0",
                 "--strategies", fine() + "," + fast(), "--out", file};
  };
  ASSERT_TRUE(ranks_exit(cli::success, 3, bench("split.json")));
  EXPECT_EQ(times_said("3 ranks): "), 1) << out;
  EXPECT_TRUE(contains(read_text("split.json"), "case/" + fast()));
  ASSERT_TRUE(exits(cli::success, bench("whole.json")));
  EXPECT_TRUE(exits(cli::bad_input, {"compare", "whole.json", "split.json"}));
  EXPECT_TRUE(contains(err, "3 ranks by mpi"));
}

TEST_F(Mpirun, ACheckpointResumesOnAnotherNumberOfRanks) {
  ASSERT_TRUE(exits(cli::success, run("start.h5", {})));
  write_case_without_data();
  for (const Words& settings :
       {Words{"initial_state=start.h5", "output.snapshot_every=4"}, {"seed=1", "time.tolerance=1e-6"}}) {
    const std::string strategy = settings[0] == "seed=1" ? fine() : fast();
    std::filesystem::remove("out.h5");
    std::filesystem::remove("whole.h5");
    int steps = 0;
    for (const int ranks : {3, 1, 5, 2})
      ASSERT_TRUE(
          ranks_exit(cli::success, ranks,
                     with(run("out.h5", settings, strategy), {fmt::format("time.steps={}", steps += 5)})));
    ASSERT_TRUE(exits(cli::success, run("whole.h5", settings, "cpu")));
    expect_same_files("out.h5", "whole.h5");
  }
}

TEST_F(Mpirun, ASignalToOneRankCheckpointsAndStopsAll) {
  const Words settings{"time.dt=0.001", "output.probe_every=50"};
  Child child(with(run("out.h5", settings), {"time.steps=1e9"}), RLIM_INFINITY, launcher(3));
  ASSERT_TRUE(child.wait_until([] { return std::filesystem::exists("out.h5.partial"); }));
  kill(std::stoi(read_text("pid2")), SIGTERM);
  EXPECT_EQ(finish(child), 128 + SIGTERM) << out;
  EXPECT_EQ(times_said("holds a checkpoint"), 1);
  expect_resumes_whole("out.h5", settings);
}

TEST_F(Mpirun, OneRankThatFailsEndsAllWithItsErrorAndKeepsTheCheckpoint) {
  const Words settings{"output.checkpoint_every=1"};
  for (const auto& [rank, fault, status] :
       {std::tuple{0, "throws", 3}, {2, "throws", 3}, {1, "refuses", 2}, {1, "dies", 128 + SIGKILL}}) {
    SCOPED_TRACE(fault);
    std::filesystem::remove("out.h5");
    ASSERT_TRUE(ranks_exit(status, 3, run("out.h5", settings), planted(rank, fault)));
    if (status < 128) {
      EXPECT_TRUE(contains(out, fmt::format("lockstep: rank {}: the planted fault", rank)));
    }
    expect_resumes_whole("out.h5", settings);
  }
}

TEST_F(Mpirun, ABlowUpIsReportedAsOneProcessReportsIt) {
  const Words settings{"time.steps=500", "time.dt=3", "output.snapshot_every=30"};
  ASSERT_TRUE(exits(cli::check_failed, run("out.h5", settings)));
  std::filesystem::rename("out.h5", "whole.h5");
  const std::size_t start = err.find("the state is not finite");
  const std::string place = err.substr(start, err.find(" is ", start + 20) - start);
  const std::string radius = err.substr(err.find(" at r* = ", start));
  ASSERT_TRUE(ranks_exit(cli::check_failed, 3, run("out.h5", settings)));
  EXPECT_EQ(times_said(place), 1) << out;
  EXPECT_TRUE(contains(out, radius));
  expect_same_files("out.h5", "whole.h5");
}

TEST_F(Mpirun, WhatCannotBeSplitIsRefusedOnce) {
  for (const auto& [words, message] : std::vector<std::pair<Words, std::string>>{
           {run("out.h5", {"grid.points=17"}), "grid.points = 17 can feed at most 2 ranks, not 3"},
           {with({"verify", "jacobi"}, {"jacobi.unknowns=8"}),
            "jacobi.unknowns = 8 can feed at most 2 ranks"},
           {{"run", "rk4", "--out", "out.h5"}, "rk4 cannot be split over 3 ranks"},
           {run("out.h5", {"equation.a=7"}), "equation.a"},
           {{"bench", "case.toml", "--cache", "cold"}, "--cache cold needs one process"},
           {{"bench", "case.toml", "--device", "all"}, "--device all"}}) {
    EXPECT_TRUE(ranks_exit(cli::bad_input, 3, words));
    EXPECT_EQ(times_said(message), 1) << out;
  }
  EXPECT_TRUE(ranks_exit(cli::bad_input, 3, run("out.h5", {}), "set -- \"$@\" --set seed=$((rank / 2))"));
  EXPECT_TRUE(contains(out, "rank 2 has another case"));
  EXPECT_TRUE(
      ranks_exit(cli::bad_environment, 2, {"verify", "case.toml", "--halo", "nccl", "--device", "0"}));
  EXPECT_EQ(times_said("lockstep: --halo nccl"), 1) << out;
  EXPECT_TRUE(ranks_exit(cli::bad_environment, 2,
                         run("out.h5", {"grid.points=1e9", "equation.l_max=8", "seed=1"}, "cpu")));
  EXPECT_EQ(times_said("is free for each of the host's 2 ranks"), 1) << out;
  EXPECT_FALSE(std::filesystem::exists("out.h5"));
}

// Each state is 50 MB or more, which rank 0 writes. What the libraries take is measured apart, and left out.
TEST_F(Mpirun, TheMemoryOfEveryRankFallsWithTheirNumber) {
  const auto peak = [&](int ranks, const char* name, const Words& settings) {
    Child child(with({"run", name, "--out", "out.h5", "--force", "--strategies", "cpu,cpu-fused"}, settings),
                RLIM_INFINITY, launcher(ranks));
    EXPECT_EQ(finish(child), cli::success) << out;
    return static_cast<double>(child.peak_kilobytes());
  };
  const double libraries = peak(2, "jacobi-small", {});
  write_case_without_data();
  Words large{"grid.points=200001", "time.dt=1e-6", "time.steps=2", "seed=1"};
  peak(1, "case.toml", large);
  std::filesystem::rename("out.h5", "start.h5");
  large.emplace_back("initial_state=start.h5");
  for (const auto& [name, settings] :
       {std::pair{"case.toml", large}, {"jacobi", {"jacobi.unknowns=1e7", "jacobi.tolerance=0.5"}}}) {
    const double one = peak(1, name, settings) - libraries;
    for (const int ranks : {2, 5})
      EXPECT_LT(peak(ranks, name, settings) - libraries, 1.5 * one / ranks) << name;
  }
}

}  // namespace
}  // namespace lockstep::test
