// `lockstep gate` on real processes. Planted slowdowns are tenfold and thresholds are wide, so no test
// depends on speed.
#include <lockstep/bench/timing/results.hpp>
#include <lockstep/tests/support/live_gate.hpp>

namespace lockstep::test {
namespace {

TEST_F(LiveGate, BuildAgainstItselfPassesAndIsReported) {
  ASSERT_TRUE(judges(cli::success, "", "",
                     gate({"--out", "gate.json", "--junit", "gate.xml", "--markdown", "gate.md", "--axis",
                           "rk4.rotors=8,9"})));
  EXPECT_TRUE(contains(out, "The gate passed at a threshold of 300%: 2 same."));
  EXPECT_TRUE(contains(read_text("gate.md"), "pairs of processes"));
  const std::string pids = read_text("pids");
  EXPECT_GE(std::count(pids.begin(), pids.end(), '\n'), 8) << "several pairs of processes";
  EXPECT_EQ(processes_left(), 0);
  const Results results = parse_results(read_text("gate.json"), "gate.json");
  ASSERT_EQ(results.rows.size(), 2U);
  EXPECT_GT(results.rows[1].time.median, 0);
  ASSERT_TRUE(exits(cli::success, {"report", "gate.json", "--out", "gate.html"}));
  for (const char* part : {"Base against head", "rk4.rotors:9"})
    EXPECT_TRUE(contains(read_text("gate.html"), part));
}

TEST_F(LiveGate, SlowerHeadFailsAndTheOperationIsNamed) {
  const Words words = gate({"--set", "rk4.passes=1"});  // or base would ask for turns that take head seconds
  ASSERT_TRUE(judges(cli::check_failed, "", "slow", words));
  for (const char* part :
       {"% slower, and at least", "host time went from", "the operations that grew most are 'rotate' ("})
    EXPECT_TRUE(contains(out, part));
  ASSERT_TRUE(judges(cli::success, "slow", "", words));
  EXPECT_TRUE(contains(out, "1 faster"));
}

TEST_F(LiveGate, OtherBitsFailUnlessTheyAreAllowed) {
  ASSERT_TRUE(judges(cli::check_failed, "", "flips"));
  EXPECT_TRUE(contains(out, "the state hash changed"));
  EXPECT_TRUE(contains(out, "2 rows failed for a reason other than time."));
  EXPECT_TRUE(contains(err, "rk4: head has other bits than base\ntiming "));
  ASSERT_TRUE(judges(cli::check_failed, "", "cheats"));
  EXPECT_TRUE(contains(out, "the state differs from that of base"));
  EXPECT_FALSE(contains(err, "head has other bits")) << "they differ only when timed";
  ASSERT_TRUE(judges(cli::success, "flips", "", gate({"--allow", "hash"})));
}

TEST_F(LiveGate, TimedStateOfOtherBitsIsHeldToHeadsOwnStrategies) {
  const Words words{"gate",          "./base",      "./head", "jacobi-small", "--strategies",
                    "cpu,cpu-fused", "--threshold", "1e6",    "--seconds",    "0",
                    "--allow",       "hash"};
  ASSERT_TRUE(judges(cli::success, "cheats", "", words));
  ASSERT_TRUE(judges(cli::check_failed, "", "fused-cheats", words));
  EXPECT_TRUE(contains(out, "the state differs from head's own under cpu"));
}

TEST_F(LiveGate, BaseReadsTheCaseInItsOwnFolder) {
  std::filesystem::create_directory("old");
  write_text("old/mine.toml", "workload = \"rk4\"\n[rk4]\nrotors = 8\npasses = 4\n");
  write_text("mine.toml", "workload = \"rk4\"\n[rk4]\nrotors = 9\npasses = 4\n");
  ASSERT_TRUE(judges(
      cli::check_failed, "", "",
      {"gate", "base", "head", "mine.toml", "--base-dir", "old", "--strategies", "cpu", "--seconds", "0"}));
  EXPECT_TRUE(contains(out, "as did the case's settings"));
}

TEST_F(LiveGate, StoppedGateLeavesNothingThatAProgramStarted) {
  write_program("base");
  write_program("head", "hangs", "sleep 1000 & echo $! >>pids");
  Child child(gate());
  ASSERT_TRUE(child.wait_until([] { return std::filesystem::exists("hanging"); })) << read_text("child.log");
  EXPECT_EQ(child.end(SIGTERM), 128 + SIGTERM);
  EXPECT_TRUE(none_left_soon());
}

TEST_F(LiveGate, RowThatCannotBeDecidedExitsThree) {
  // At a threshold of 0, a build cannot be shown to be either slower or faster than itself.
  const bool undecided =
      judges(cli::bad_environment, "", "",
             {"gate", "./base", "./head", "rk4", "--strategies", strategy(), "--threshold", "0", "--seconds",
              "0", "--axis", "rk4.rotors=1,2,3,4,5,6,7,8", "--inconclusive", "open.txt"});
  EXPECT_TRUE(undecided || contains(out, "% slower")) << "only a false alarm may change the status\n" << out;
  EXPECT_EQ(out.find("The gate is undecided") != std::string::npos, undecided);
  EXPECT_FALSE(contains(out, "The gate passed"));
  EXPECT_TRUE(contains(read_text("open.txt"), "rk4/"));
}

TEST_F(LiveGate, ProgramThatCrashesOrHangsIsNamedAndNothingIsLeft) {
  ASSERT_TRUE(judges(cli::check_failed, "", "dies"));
  EXPECT_TRUE(contains(err, "head (./head) was killed by signal 9 (Killed) while it was verifying"));
  ASSERT_TRUE(judges(cli::bad_environment, "dies", ""));
  EXPECT_TRUE(contains(err, "base (./base) was killed"));
  ASSERT_TRUE(judges(cli::check_failed, "", "throws"));
  EXPECT_TRUE(contains(err, "head (./head) failed while it was verifying: the planted fault"));

  write_program("head", "", "sleep 1000 & echo $! >>pids; echo stuck; wait");
  ASSERT_TRUE(exits(cli::check_failed, gate({"--timeout", "0.5"})));
  EXPECT_TRUE(contains(err,
                       "head (./head) hung: it gave no answer within --timeout 0.5 s while it was starting. "
                       "It printed:\nstuck"));
  EXPECT_TRUE(none_left_soon());
}

TEST_F(LiveGate, KilledGateLeavesNoProcess) {
  write_program("base");
  write_program("head", "hangs");
  Child child(gate());
  ASSERT_TRUE(child.wait_until([] { return std::filesystem::exists("hanging"); })) << read_text("child.log");
  EXPECT_EQ(processes_left(), 2);
  child.end(SIGKILL);
  EXPECT_TRUE(none_left_soon());
}

TEST_F(LiveGate, BaseThatCannotTakeTurnsIsNoPass) {
  write_program("head");
  write_program("base", "", R"(echo "The following argument was not expected: $1" >&2; exit 2)");
  EXPECT_TRUE(exits(cli::bad_environment, gate()));
  EXPECT_TRUE(contains(err, "base (./base) exited with status 2 while it was starting"));
  write_program("base", "", R"(echo '{"protocol": 9, "oldest_protocol": 9}' >&3; exec sleep 60)");
  EXPECT_TRUE(exits(cli::bad_environment, gate()));
  EXPECT_TRUE(contains(err, "base (./base) does not speak protocol 1"));
}

TEST_F(LiveGate, BadInputAndAMissingGpuAreNoPass) {
  EXPECT_TRUE(judges(cli::bad_input, "", "", {"gate", "./base", "./absent"}));
  EXPECT_TRUE(contains(err, "cannot start ./absent: No such file"));
  EXPECT_TRUE(exits(cli::bad_input, gate({"--set", "rk4.rotor=1"})));
  EXPECT_TRUE(contains(err, "did you mean 'rotors'"));
  EXPECT_TRUE(exits(cli::bad_input, {"gate-worker"}));
  write_text("rows.txt", "no/such row\n");
  EXPECT_TRUE(exits(cli::bad_environment, gate({"--rows", "rows.txt"})));
  EXPECT_TRUE(contains(err, "no row in common"));
  ASSERT_TRUE(
      exits(cli::success, {"verify", "rk4", "--strategies", "cpu", "--record", "--hashes", "stale.json"}));
  write_program("head", "flips");
  EXPECT_TRUE(
      exits(cli::bad_environment, gate({"--rows", "rows.txt", "--hashes", "stale.json", "--allow", "hash"})));
  write_program("head", "", "echo hello >&3");
  EXPECT_TRUE(exits(cli::check_failed, gate()));
  EXPECT_TRUE(contains(err, "head (./head) wrote something that is not a message"));
  write_program("head", "", "export CUDA_VISIBLE_DEVICES=");
  EXPECT_TRUE(exits(cli::bad_environment, {"gate", "./base", "./head", "rk4", "--strategies", "cpu,graph"}));
  EXPECT_TRUE(contains(err, "strategy 'graph' needs a GPU"));
}

}  // namespace
}  // namespace lockstep::test
