// What a checkpoint costs, and that it survives a failure or a kill at any call.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <lockstep/tests/files/files_test.hpp>

namespace lockstep::test {
namespace {

namespace fs = std::filesystem;

class Journal : public FilesTest {
 protected:
  /// Has `fail` break the run at each of its calls in turn: a new run, and then one that extends a file.
  template <class Fail>
  void expect_resumes_after_each_call(Fail fail) {
    ASSERT_TRUE(exits(cli::success, resume("whole.h5", settings)));
    ASSERT_TRUE(exits(cli::success, resume("start.h5", settings), {"time.steps=6"}));
    for (const std::int64_t start : {0, 6}) {
      const auto set_up = [&] {
        for (const std::string& name : files_named("out.h5")) fs::remove(name);
        if (start > 0) fs::copy_file("start.h5", "out.h5");
        SystemFaults::reset();
      };
      set_up();
      ASSERT_TRUE(exits(cli::success, resume("out.h5", settings)));
      const std::int64_t calls = SystemFaults::current().calls;
      std::set<std::int64_t> kept;
      for (std::int64_t call = 1; call <= calls; ++call) {
        SCOPED_TRACE(fmt::format("call {} from step {}", call, start));
        set_up();
        fail(call);
        SystemFaults::reset();
        ASSERT_GE(steps_done("out.h5"), kept.empty() ? start : *kept.rbegin());
        kept.insert(steps_done("out.h5"));
        ASSERT_TRUE(exits(cli::success, resume("out.h5", settings)));
        ASSERT_EQ(contents("out.h5"), contents("whole.h5"));
        ASSERT_EQ(files_named("out.h5"), std::set<std::string>{"out.h5"});
      }
      EXPECT_EQ(kept, start == 0 ? (std::set<std::int64_t>{0, 5, 10, 15, 20})
                                 : (std::set<std::int64_t>{6, 10, 15, 20}));
    }
  }

  std::int64_t bytes_written(const char* file, const Words& changes) {
    SystemFaults::reset();
    EXPECT_TRUE(exits(cli::success, resume(file, changes)));
    return SystemFaults::current().bytes;
  }

  const Words settings{"output.checkpoint_every=5", "output.snapshot_every=7", "equation.l_max=1",
                       "source=[]"};
};

TEST_F(Journal, EachFailedWriteIsNamedAndLosesNoCheckpoint) {
  for (const auto failure : {SystemFaults::Failure::once, SystemFaults::Failure::from_then_on}) {
    fs::remove("start.h5");
    expect_resumes_after_each_call([&](std::int64_t call) {
      SystemFaults{call, failure}.apply();
      EXPECT_TRUE(exits(cli::bad_environment, resume("out.h5", settings)));
      EXPECT_TRUE(contains(err, "cannot write out.h5"));
      EXPECT_TRUE(contains(err, "No space left"));
    });
  }
}

TEST_F(Journal, KillInEachWriteLeavesAFileThatResumes) {
  expect_resumes_after_each_call([&](std::int64_t call) {
    SystemFaults{call, SystemFaults::Failure::kills}.apply();
    Child child(resume("out.h5", settings));
    EXPECT_EQ(child.end(), -SIGKILL);
  });
}

TEST_F(Journal, TenTimesTheCheckpointsWriteAtMostTwelveTimesTheBytes) {
  for (const char* snapshots : {"output.snapshot_every=1", "output.snapshot_every=0"}) {
    for (const char* file : {"few.h5", "many.h5"}) fs::remove(file);
    const auto bytes = [&](const char* file, const char* steps) {
      return bytes_written(
          file, {steps, snapshots, "output.checkpoint_every=1", "grid.points=576", "time.dt=1e-3"});
    };
    const std::int64_t few = bytes("few.h5", "time.steps=100");
    const std::int64_t many = bytes("many.h5", "time.steps=1000");
    EXPECT_LE(many, 12 * few);
    // A checkpoint writes one state. The rest goes to the scratch file, and once to the journal.
    ASSERT_TRUE(exits(cli::success, resume("state.h5", {"grid.points=576", "time.steps=1"})));
    EXPECT_LT(many, 1000 * fs::file_size("state.h5") + 2 * fs::file_size("many.h5"));
  }
}

TEST_F(Journal, ManyProbesOfFewSamplesTakeUnderTwiceTheirData) {
  std::vector<double> probes(1000);
  for (int i = 0; i < 1000; ++i) probes[i] = -5 + 0.01 * i;
  ASSERT_TRUE(exits(cli::success, resume("out.h5", {fmt::format("output.probes=[{}]", fmt::join(probes, ",")),
                                                    "equation.modes=all", "seed=1", "time.steps=10"})));
  EXPECT_LT(fs::file_size("out.h5"), 2 * (2 * 11 * 1000 * 9 * 16));
}

TEST_F(Journal, ReadersSeeTheLastCheckpoint) {
  leave_journal("out.h5", settings, 15);
  EXPECT_EQ(Hdf5File("out.h5", Hdf5File::Mode::read).whole_attribute("steps_done"), 5);
  ASSERT_TRUE(exits(cli::success, resume("whole.h5", settings), {"time.steps=15"}));
  ASSERT_TRUE(exits(cli::success, {"export", "whole.h5"}));
  const std::string expected = out;
  fs::create_symlink("out.h5", "link.h5");
  for (const char* file : {"out.h5", "link.h5"}) {
    ASSERT_TRUE(exits(cli::success, {"export", file}));
    EXPECT_EQ(out, expected);
  }
  EXPECT_TRUE(
      exits(cli::bad_input, {"analyze", "tail", "out.h5", "--mode", "1,1", "--from", "0.1", "--to", "1"}));
  EXPECT_TRUE(contains(err, "beyond the last sample, at t = 0.15"));

  for (const std::string start : {"out.h5", "whole.h5"})
    ASSERT_TRUE(
        exits(cli::success, resume("from-" + start, settings), {"initial=[]", "initial_state=" + start}));
  EXPECT_EQ(contents("from-out.h5"), contents("from-whole.h5"));
}

TEST_F(Journal, RunFileAloneIsAnEarlierCheckpoint) {
  leave_journal("out.h5", settings, 15);
  fs::copy_file("out.h5", "copy.h5");
  EXPECT_EQ(steps_done("copy.h5"), 5);
  for (const char* file : {"copy.h5", "whole.h5"}) ASSERT_TRUE(exits(cli::success, resume(file, settings)));
  EXPECT_EQ(contents("copy.h5"), contents("whole.h5"));
}

TEST_F(Journal, JournalOfAnotherRunIsIgnored) {
  leave_journal("out.h5", settings, 15);
  ASSERT_TRUE(exits(cli::success, resume("other.h5", settings), {"equation.a=0.1", "time.steps=5"}));
  fs::copy_file("other.h5", "out.h5", fs::copy_options::overwrite_existing);
  EXPECT_EQ(steps_done("out.h5"), 5);
  for (const char* file : {"out.h5", "other.h5"})
    ASSERT_TRUE(exits(cli::success, resume(file, settings), {"equation.a=0.1"}));
  EXPECT_EQ(contents("out.h5"), contents("other.h5"));
}

TEST_F(Journal, KilledRunThatIsKilledAgainKeepsAllItsRows) {
  ASSERT_TRUE(exits(cli::success, resume("whole.h5", settings), {"time.steps=60"}));
  for (std::int64_t call = 30; steps_done("out.h5") < 50; call += 7) {
    SystemFaults{call, SystemFaults::Failure::from_then_on}.apply();
    ASSERT_TRUE(exits(cli::bad_environment, resume("out.h5", settings), {"time.steps=1000"}));
  }
  SystemFaults::reset();
  ASSERT_TRUE(exits(cli::success, resume("out.h5", settings), {"time.steps=60"}));
  EXPECT_EQ(contents("out.h5"), contents("whole.h5"));
}

TEST_F(Journal, MissingJournalIsNamedAndItsStateIsKept) {
  leave_journal("out.h5", settings, 15);
  fs::remove("out.h5.journal");
  for (const Words& words : {Words{"export", "out.h5"}, resume("out.h5", settings)}) {
    EXPECT_TRUE(exits(cli::bad_input, words));
    EXPECT_TRUE(contains(err, "out.h5.journal is missing"));
  }
  EXPECT_TRUE(fs::exists("out.h5.journal-state"));
}

TEST_F(Journal, IsAsPrivateAsItsRunFile) {
  constexpr fs::perms secret = fs::perms::owner_read | fs::perms::owner_write;
  ASSERT_TRUE(exits(cli::success, resume("out.h5", settings)));
  fs::permissions("out.h5", secret);
  Words endless = settings;
  endless.emplace_back("time.steps=1e6");
  Child child(resume("out.h5", endless));
  ASSERT_TRUE(child.wait_until([] { return fs::exists("out.h5.journal-state"); }));
  for (const char* name : {"out.h5.partial", "out.h5.journal", "out.h5.journal-state"})
    EXPECT_EQ(fs::status(name).permissions(), secret) << name;
}

}  // namespace
}  // namespace lockstep::test
