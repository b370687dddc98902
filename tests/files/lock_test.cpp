// Two writers of one file, with locks that work, that are missing, and that are stale.
#include <list>

#include <fmt/format.h>
#include <sys/file.h>

#include <lockstep/io/output_file.hpp>
#include <lockstep/run/sweep_index.hpp>
#include <lockstep/tests/files/files_test.hpp>

namespace lockstep::test {
namespace {

namespace fs = std::filesystem;

class Locks : public FilesTest {
 protected:
  const Words endless{"time.steps=1e9", "time.dt=1e-3", "output.probe_every=100",
                      "output.checkpoint_every=500"};
  const Words sweep{"sweep", "case.toml", "--axis",     "equation.a=0.1,0.2",
                    "--out", "runs",      "--strategy", "cpu"};
};

TEST_F(Locks, SecondRunIsRefusedAlsoThroughALinkAndWithoutLocks) {
  fs::create_directory("elsewhere");
  fs::create_symlink("../out.h5", "elsewhere/link.h5");  // it leads to nothing yet
  for (const int error : {0, ENOLCK, ENOSYS}) {
    SystemFaults{.lock_error = error}.apply();
    const std::int64_t before = steps_done("out.h5");
    Child first(resume("elsewhere/link.h5", endless));
    ASSERT_TRUE(first.wait_until([&] { return steps_done("out.h5") > before; })) << read_text("child.log");
    for (const char* name : {"out.h5", "elsewhere/link.h5"}) {
      EXPECT_TRUE(exits(cli::bad_environment, resume(name, endless)));
      EXPECT_TRUE(contains(err, "another process is writing it"));
    }
    const std::int64_t refused_at = steps_done("out.h5");
    ASSERT_TRUE(first.wait_until([&] { return steps_done("out.h5") > refused_at; }))
        << read_text("child.log");
    EXPECT_EQ(first.end(SIGKILL), -SIGKILL);  // the next turn finds the lock that it leaves
  }
  EXPECT_TRUE(fs::is_symlink("elsewhere/link.h5"));
}

TEST_F(Locks, WithoutLocksAHolderOnAnotherHostCountsUntilItFallsSilent) {
  SystemFaults{.lock_error = ENOLCK}.apply();
  write_text("out.h5.lock", "lockstep process 17 on another-node\n1\n");
  EXPECT_TRUE(exits(cli::bad_environment, resume("out.h5", {})));
  EXPECT_TRUE(contains(err, "process 17 on another-node"));
  fs::last_write_time("out.h5.lock", fs::file_time_type::clock::now() - std::chrono::minutes(2));
  EXPECT_TRUE(exits(cli::success, resume("out.h5", {})));
  EXPECT_EQ(files_named("out.h5"), std::set<std::string>{"out.h5"});
}

TEST_F(Locks, RunThatLosesItsLockStopsAndLeavesTheOtherRunsFile) {
  Child first(resume("out.h5", endless));
  ASSERT_TRUE(first.wait_until([] { return fs::exists("out.h5.journal-state"); }));
  first.pause();
  fs::remove("out.h5.lock");  // as if each node had locks of its own
  ASSERT_TRUE(exits(cli::success, {"run", "case.toml", "--out", "out.h5", "--force"}));
  const std::string second = read_text("out.h5");
  EXPECT_EQ(first.end(SIGCONT), cli::bad_environment);
  EXPECT_TRUE(contains(read_text("child.log"), "another process"));
  EXPECT_TRUE(read_text("out.h5") == second);
  EXPECT_EQ(steps_done("out.h5"), 20);
}

TEST_F(Locks, AllShardsFinishWhateverTheLocksSay) {
  std::string axis = "equation.a=0";
  for (int i = 1; i < 24; ++i) axis += fmt::format(",0.{:02}", i);
  for (const int error : {0, ENOLCK, SystemFaults::unshared_locks}) {
    fs::remove_all("runs");
    SystemFaults{.lock_error = error}.apply();
    std::list<Child> shards;
    for (int shard = 1; shard <= 8; ++shard)
      shards.emplace_back(Words{"sweep", "case.toml", "--axis", axis, "--out", "runs", "--strategy", "cpu",
                                "--shard", fmt::format("{}/8", shard)});
    for (Child& shard : shards) EXPECT_EQ(shard.end(), cli::success) << read_text("child.log");
    for (const SweepEntry& entry : read_index("runs")) EXPECT_EQ(entry.status, "finished");
  }
}

TEST_F(Locks, StaleHandleIsTriedAgain) {
  SystemFaults{.lock_error = ESTALE, .lock_errors = 5}.apply();
  ASSERT_TRUE(exits(cli::success, sweep));
  EXPECT_TRUE(contains(out, "2 points run"));
}

TEST_F(Locks, SweepLeavesAloneAFileThatItCannotOpen) {
  ASSERT_TRUE(exits(cli::success, sweep));
  const std::string file = "runs/equation.a=0.1.h5";
  const std::string before = read_text(file);
  {
    const Descriptor other_program = open_to_read(file);
    ASSERT_EQ(flock(other_program.get(), LOCK_EX), 0);
    EXPECT_TRUE(exits(cli::bad_environment, sweep));
    EXPECT_TRUE(contains(out, "another program has locked it"));
    EXPECT_TRUE(contains(out, "0 points run, 1 finished before, 1 failed"));
  }
  SystemFaults{.lock_error = ENOLCK}.apply();
  EXPECT_TRUE(exits(cli::success, sweep));
  EXPECT_TRUE(contains(out, "0 points run, 2 finished before"));
  EXPECT_TRUE(read_text(file) == before);
  EXPECT_FALSE(fs::exists(file + ".old1"));
}

TEST_F(Locks, FileOfAnotherProgramIsNotTakenForALock) {
  write_text("poetry.lock", "[[package]]\n");
  EXPECT_TRUE(exits(cli::bad_environment, resume("poetry", {})));
  EXPECT_EQ(read_text("poetry.lock"), "[[package]]\n");
}

TEST_F(Locks, ScriptMayHoldALockOfItsOwnOnAnOutput) {
  write_text("checks.json.lock", "");
  const Descriptor script = open_to_read("checks.json.lock");
  ASSERT_EQ(flock(script.get(), LOCK_EX), 0);
  EXPECT_TRUE(exits(cli::success, {"verify", "rk4", "--strategies", "cpu", "--json", "checks.json"}));
}

TEST_F(Locks, LockOfAnotherUserCountsOnlyWhileItIsHeld) {
  constexpr uid_t nobody = 65534;
  fs::permissions(".", fs::perms::all);
  write_text("out.h5.lock", "lockstep process 17 on another-node\n1\n");
  fs::permissions("out.h5.lock", fs::perms::owner_read | fs::perms::group_read | fs::perms::others_read);
  const auto can_claim = [&] {
    const uid_t own = geteuid();
    EXPECT_TRUE(own != 0 || seteuid(nobody) == 0);  // root may write anything
    bool claimed = true;
    try {
      const Claim claim({"out.h5", FileKind::run}, 0);
    } catch (const EnvironmentError&) {
      claimed = false;
    }
    EXPECT_EQ(seteuid(own), 0);
    return claimed;
  };
  {
    const Descriptor holder = open_to_read("out.h5.lock");
    ASSERT_EQ(flock(holder.get(), LOCK_EX), 0);
    EXPECT_FALSE(can_claim());
  }
  EXPECT_TRUE(can_claim());
}

}  // namespace
}  // namespace lockstep::test
