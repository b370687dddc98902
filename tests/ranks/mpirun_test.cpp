// The commands under mpirun, with halos by MPI.
#include <lockstep/tests/support/mpirun.hpp>

namespace lockstep::test {
namespace {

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

// As on hosts that each have an old file on a disk of their own.
TEST_F(Mpirun, RanksThatFindDifferentFilesAtOnePathAreRefused) {
  const std::string elsewhere = "[ $rank = 0 ] || cd other";
  std::filesystem::create_directory("other");
  std::filesystem::copy("case.toml", "other");
  ASSERT_TRUE(exits(cli::success, run("out.h5", {})));
  const std::string checkpoint = read_text("out.h5");
  for (const char* setting : {"time.steps=10", "seed=2"}) {
    std::filesystem::remove("other/out.h5");
    ASSERT_TRUE(exits(cli::success, run("other/out.h5", {setting})));
    EXPECT_TRUE(ranks_exit(cli::bad_input, 2, run("out.h5", {"time.steps=30"}), elsewhere));
    EXPECT_EQ(times_said("rank 1 has a different out.h5"), 1) << out;
    EXPECT_TRUE(read_text("out.h5") == checkpoint);
  }
  const Words settings{"initial=[]", "initial_state=out.h5"};
  for (const Words& words : {run("new.h5", settings), with({"verify", "case.toml"}, settings)}) {
    EXPECT_TRUE(ranks_exit(cli::bad_input, 2, words, elsewhere));
    EXPECT_EQ(times_said("rank 1 has a different initial_state"), 1) << out;
  }
  EXPECT_FALSE(std::filesystem::exists("new.h5"));
}

TEST_F(Mpirun, ASweepGivesEachRankAShard) {
  const Words sweep{"sweep", "case.toml", "--axis",     "time.dt=1e9,0.01",
                    "--out", "runs",      "--strategy", fast()};
  EXPECT_TRUE(ranks_exit(cli::check_failed, 2, sweep));
  EXPECT_EQ(times_said("0 points run, 0 finished before, 1 failed"), 1) << out;
  EXPECT_EQ(times_said("1 point run, 0 finished before, 0 failed"), 1) << out;
  EXPECT_TRUE(contains(read_text("runs/index.json"), "\"finished\""));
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
           {run("out.h5", {"grid.points=17"}), "grid.points = 17 can be split over at most 2 ranks, not 3"},
           {with({"verify", "jacobi"}, {"jacobi.unknowns=8"}),
            "jacobi.unknowns = 8 can be split over at most 2 ranks"},
           {{"run", "rk4", "--out", "out.h5"}, "rk4 cannot be split over 3 ranks"},
           {run("out.h5", {"equation.a=7"}), "equation.a"},
           {{"bench", "case.toml", "--cache", "cold"}, "--cache cold needs one process"},
           {{"bench", "case.toml", "--device", "all"}, "--device all"}}) {
    EXPECT_TRUE(ranks_exit(cli::bad_input, 3, words));
    EXPECT_EQ(times_said(message), 1) << out;
  }
  EXPECT_TRUE(ranks_exit(cli::bad_input, 3, run("out.h5", {}), "set -- \"$@\" --set seed=$((rank / 2))"));
  EXPECT_TRUE(contains(out, "rank 2 has a different case"));
  EXPECT_TRUE(
      ranks_exit(cli::bad_environment, 2, {"verify", "case.toml", "--halo", "nccl", "--device", "0"}));
  EXPECT_EQ(times_said("lockstep: --halo nccl"), 1) << out;
  EXPECT_TRUE(ranks_exit(cli::bad_environment, 2,
                         run("out.h5", {"grid.points=1e9", "equation.l_max=8", "seed=1"}, "cpu")));
  EXPECT_EQ(times_said("is free for each of the host's 2 ranks"), 1) << out;
  if (on_gpu()) {
    Words large = run("out.h5", {"grid.points=1e9", "equation.l_max=8", "seed=1"});
    large.insert(large.end(), {"--device", "0"});
    EXPECT_TRUE(ranks_exit(cli::bad_environment, 2, large));
    EXPECT_EQ(times_said("is free for each of the GPU's 2 ranks"), 1) << out;
  }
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
