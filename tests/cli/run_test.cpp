// `lockstep run` and its file.
#include <chrono>
#include <thread>

#include <lockstep/cli/progress.hpp>
#include <lockstep/core/support/sha256.hpp>
#include <lockstep/io/hdf5.hpp>
#include <lockstep/tests/support/command_test.hpp>

namespace lockstep::test {
namespace {

using Extent = Hdf5File::Extent;
using Values = std::vector<double>;

Words run_into(const char* file, const Words& more = {}) {
  Words words{"run", "case.toml", "--out", file};
  words.insert(words.end(), more.begin(), more.end());
  return words;
}

using RunCommand = CommandTest;

TEST_F(RunCommand, FileHasTheDocumentedLayout) {
  ASSERT_TRUE(exits(cli::success, run_into("out.h5", {"--strategy", "cpu"}),
                    {"output.probe_every=3", "output.snapshot_every=8"}));
  const Hdf5File file("out.h5", Hdf5File::Mode::read);
  EXPECT_EQ(file.shape("/r_star"), Extent{41});
  EXPECT_EQ(file.shape("/state"), (Extent{2, 9, 41}));
  EXPECT_EQ(file.shape("/probes/u"), (Extent{7, 2, 9}));
  EXPECT_EQ(file.shape("/probes/pi"), (Extent{7, 2, 9}));
  EXPECT_EQ(file.shape("/snapshots/state"), (Extent{3, 2, 9, 41}));
  EXPECT_EQ(file.read("/r_star", {39}, {2}), (Values{4.75, 5}));
  EXPECT_EQ(read_all("out.h5", "/probes/r_star"), (Values{1, -5}));
  EXPECT_EQ(file.read("/probes/t", {0}, {7}),
            (Values{0, 3 * 0.01, 6 * 0.01, 9 * 0.01, 12 * 0.01, 15 * 0.01, 18 * 0.01}));
  EXPECT_EQ(read_all("out.h5", "/snapshots/t"), (Values{0, 8 * 0.01, 16 * 0.01}));
  EXPECT_EQ(file.read("/probes/u", {0, 0, 3}, {1, 1, 1}), (Values{1, 0})) << "the peak of the Gaussian";

  EXPECT_EQ(file.whole_attribute("format_version"), 1);
  EXPECT_EQ(file.whole_attribute("steps_done"), 20);
  EXPECT_EQ(file.text_attribute("strategy"), "cpu");
  EXPECT_NE(file.text_attribute("device"), "");
  EXPECT_NE(file.text_attribute("version"), "");
  const std::string hash = file.text_attribute("state_hash");
  EXPECT_EQ(hash, hash_of(read_all("out.h5", "/state")));
  EXPECT_TRUE(contains(out, hash));

  Case spec = teukolsky::read_case({file.text_attribute("case"), "the file"});
  const Outcome expected = evolve(spec, reference_kind());
  EXPECT_EQ(hash, state_hash(expected.state));
  EXPECT_EQ(file.read("/probes/pi", {0, 1, 3}, {7, 1, 1}), expected.observations[1].rows[9 + 3].values);
  spec.steps = 16;
  EXPECT_EQ(hash_of(file.read("/snapshots/state", {2, 0, 0, 0}, {1, 2, 9, 41})),
            state_hash(evolve(spec, reference_kind()).state));
}

TEST_F(RunCommand, ResumeGivesTheFileOfAnUnbrokenRun) {
  Words settings{"output.probe_every=3", "output.snapshot_every=4", "output.checkpoint_every=5"};
  ASSERT_TRUE(exits(cli::success, run_into("whole.h5"), settings));
  // The first finds no file, and the last finds nothing left to do.
  for (const auto& [steps, strategy] :
       {std::pair{"6", "cpu"}, {"7", "cpu-fused"}, {"12", "cpu"}, {"20", "cpu-fused"}, {"20", "cpu"}}) {
    settings.push_back(std::string("time.steps=") + steps);
    ASSERT_TRUE(exits(cli::success, run_into("parts.h5", {"--resume", "--strategy", strategy}), settings));
  }
  for (const char* name :
       {"/state", "/probes/t", "/probes/u", "/probes/pi", "/snapshots/t", "/snapshots/state"})
    EXPECT_EQ(hash_of(read_all("parts.h5", name)), hash_of(read_all("whole.h5", name))) << name;
}

TEST_F(RunCommand, RefusedResumeLeavesTheFileAlone) {
  ASSERT_TRUE(exits(cli::success, run_into("out.h5")));
  const std::string before = read_text("out.h5");
  EXPECT_TRUE(exits(cli::bad_input, run_into("out.h5", {"--resume"}), {"equation.a=0.4"}));
  EXPECT_TRUE(contains(err, "equation.a is 0.45 there and 0.4 here"));
  EXPECT_TRUE(exits(cli::bad_input, run_into("out.h5", {"--resume"}), {"time.steps=10"}));
  EXPECT_TRUE(contains(err, "time.steps = 10 must be at least the 20"));
  EXPECT_TRUE(read_text("out.h5") == before);

  write_text("text.h5", "no run file");
  EXPECT_TRUE(exits(cli::bad_input, run_into("text.h5", {"--resume"})));
  EXPECT_EQ(read_text("text.h5"), "no run file");
}

TEST_F(RunCommand, DamagedStateIsNotResumed) {
  ASSERT_TRUE(exits(cli::success, run_into("out.h5")));
  Hdf5File("out.h5", Hdf5File::Mode::update).write("/state", {0, 3, 7}, {1, 1, 1}, Values{1, 2});
  EXPECT_TRUE(exits(cli::bad_input, run_into("out.h5", {"--resume"}), {"time.steps=30"}));
  EXPECT_TRUE(contains(err, "damaged"));
}

TEST_F(RunCommand, ExistingOutputNeedsForce) {
  write_text("out.h5", "precious");
  EXPECT_TRUE(exits(cli::bad_input, run_into("out.h5")));
  EXPECT_TRUE(contains(err, "out.h5 exists"));
  EXPECT_EQ(read_text("out.h5"), "precious");
  ASSERT_TRUE(exits(cli::success, run_into("out.h5", {"--force"})));
  EXPECT_EQ(read_all("out.h5", "/r_star").size(), 41U);
}

TEST_F(RunCommand, InitialStateGoesOnFromAnotherFile) {
  ASSERT_TRUE(exits(cli::success, run_into("whole.h5"), {"source=[]"}));
  ASSERT_TRUE(exits(cli::success, run_into("first.h5"), {"source=[]", "time.steps=8"}));
  ASSERT_TRUE(exits(cli::success, run_into("second.h5"),
                    {"source=[]", "time.steps=12", "initial=[]", "initial_state=first.h5"}));
  EXPECT_EQ(hash_of(read_all("second.h5", "/state")), hash_of(read_all("whole.h5", "/state")));
}

TEST_F(RunCommand, StateThatIsNotFiniteExitsOne) {
  EXPECT_TRUE(exits(cli::check_failed, run_into("out.h5"), {"time.dt=1000", "time.steps=100"}));
  EXPECT_TRUE(contains(err, "not finite after step"));
}

TEST(Progress, IsABarOnATerminalAndPlainLinesElsewhere) {
  for (const bool terminal : {false, true}) {
    std::ostringstream text;
    cli::Progress progress(text, terminal, 0);
    progress.show(0.25, 1000);
    std::this_thread::sleep_for(std::chrono::milliseconds(110));
    progress.show(0.5, 2000);
    for (const char* part : {" 50%  step 2,000  ", " steps/s  0:", " left"})
      EXPECT_TRUE(contains(text.str(), part));
    EXPECT_EQ(text.str().find("[##########          ]") != std::string::npos, terminal);
    EXPECT_EQ(text.str().ends_with('\n'), !terminal);
  }
}

}  // namespace
}  // namespace lockstep::test
