// Files that release c466309 wrote. The hashes here are those of its own unbroken runs.
#include <lockstep/bench/profile/findings.hpp>
#include <lockstep/bench/timing/grouped_rows.hpp>
#include <lockstep/run/sweep_index.hpp>
#include <lockstep/tests/support/command_test.hpp>

namespace lockstep::test {
namespace {

class Release : public CommandTest {
 protected:
  void SetUp() override {
    CommandTest::SetUp();
    std::filesystem::copy(LOCKSTEP_RELEASED_FILES, ".", std::filesystem::copy_options::recursive);
  }

  void expect_resumes_to(const char* hash, const char* case_name, const char* file, const Words& settings) {
    ASSERT_TRUE(exits(cli::success, {"run", case_name, "--out", file, "--resume"}, settings));
    EXPECT_TRUE(contains(out, hash));
    EXPECT_EQ(hash_of(read_all(file, "/state")), hash);
  }

  void expect_as_unbroken(const char* file, const Words& settings) {
    ASSERT_TRUE(exits(cli::success, {"run", "wave.toml", "--out", "whole.h5", "--force"}, settings));
    for (const char* name : {"/probes/t", "/probes/u", "/probes/pi", "/snapshots/t", "/snapshots/state"})
      EXPECT_EQ(hash_of(read_all(file, name)), hash_of(read_all("whole.h5", name))) << name;
  }
};

TEST_F(Release, FinishedRunIsExportedAndExtended) {
  ASSERT_TRUE(exits(cli::success, {"export", "finished.h5"}));
  EXPECT_EQ(std::count(out.begin(), out.end(), '\n'), 1 + 5);
  EXPECT_TRUE(contains(out, "\n0.04,2,1,1,"));
  const Words settings{"output.snapshot_every=20", "time.steps=70"};
  expect_resumes_to("5aa64c8322a33c180d2259802ed5fb65ebb8288cfdf22b6755aa76fac5e24417", "wave.toml",
                    "finished.h5", settings);
  expect_as_unbroken("finished.h5", settings);
}

TEST_F(Release, UnfinishedRunIsResumed) {
  const Words settings{"time.steps=9000", "output.probe_every=1000", "time.dt=1e-4"};
  ASSERT_EQ(Hdf5File("unfinished.h5", Hdf5File::Mode::read).text_attribute("status"), "unfinished");
  expect_resumes_to("38e46e3ab3c79d484216cc9516995c77f479bf08c47d45ee1600a6cf94115c30", "wave.toml",
                    "unfinished.h5", settings);
  expect_as_unbroken("unfinished.h5", settings);
}

TEST_F(Release, AdaptiveRunIsExtended) {
  const Words settings{"time.tolerance=1e-9", "time.steps=12"};
  expect_resumes_to("c8de453671f2fca4e40e1a67258e4b96da30ca16581f33a549dde89ef9ca6af3", "wave.toml",
                    "adaptive.h5", settings);
  expect_as_unbroken("adaptive.h5", settings);
}

TEST_F(Release, RunsOfSmallWorkloadsAreResumed) {
  expect_resumes_to("37e5fde9aa03ec4c1b783fc4e704c82ec56a303f856df306a7348a5740e34f31", "rk4", "rk4.h5",
                    {"rk4.rotors=8", "rk4.passes=9"});
  EXPECT_FALSE(contains(err, "again"));
  expect_resumes_to("f672ae4c185996a1a72cafa0f2c5b13be436fb815770ff833a89ca5c5df9156d", "jacobi-small",
                    "jacobi.h5", {"jacobi.unknowns=64"});
  EXPECT_TRUE(contains(err, "computing its 26 steps again")) << "the file has no residual";
  EXPECT_TRUE(contains(out, "converged after 26 iterations"));
}

TEST_F(Release, SweepIsCompleted) {
  ASSERT_TRUE(
      exits(cli::success, {"sweep", "wave.toml", "--axis", "equation.a=0.1,0.2,0.3", "--out", "sweep"}));
  EXPECT_TRUE(contains(out, "1 point run, 2 finished before, 0 failed"));
  EXPECT_TRUE(contains(out, "c2a47d0b044dbc7337e891ddac1f2060c8ff7185908b911e6d4cade4a969c54d"));
  for (const SweepEntry& entry : read_index("sweep")) EXPECT_EQ(entry.status, "finished");
}

TEST_F(Release, HashFileStillHolds) {
  ASSERT_TRUE(exits(cli::success, {"bench", "wave.toml", "--hashes", "hashes.json", "--strategies",
                                   "cpu,cpu-fused", "--seconds", "0", "--out", "now.json"}));
  const Results now = parse_results(read_text("now.json"), "now.json");
  const auto hash = std::find_if(now.checks.begin(), now.checks.end(),
                                 [](const Check& check) { return check.kind == Check::Kind::hash; });
  ASSERT_NE(hash, now.checks.end());
  EXPECT_EQ(hash->verdict, "identical");
  for (const Row& before : parse_results(read_text("bench.json"), "bench.json").rows) {
    const Row* row = GroupedRows(now).find(before.group(), before.strategy);
    ASSERT_NE(row, nullptr) << before.name();
    EXPECT_EQ(row->fingerprint, before.fingerprint);
    EXPECT_EQ(row->state_hash, before.state_hash);
  }
}

TEST_F(Release, BenchVerifyAndFindingsFilesOpenWhole) {
  const Results results = parse_results(read_text("bench.json"), "bench.json");
  ASSERT_EQ(results.rows.size(), 2U);
  EXPECT_DOUBLE_EQ(results.rows[0].time.median, 37.52456e-6);
  EXPECT_DOUBLE_EQ(results.rows[0].host_baseline, 2464.97e-6);
  EXPECT_EQ(to_json(parse_checks(read_text("verify.json"))), read_text("verify.json"));
  EXPECT_EQ(to_json(parse_findings(read_text("findings.json"), "findings.json")), read_text("findings.json"));
  EXPECT_TRUE(exits(cli::success, {"compare", "bench.json", "bench.json"}));
  ASSERT_TRUE(exits(cli::success, {"report", "bench.json", "findings.json", "--out", "page.html"}));
  for (const char* part : {"cpu-fused wins", "jacobi-small under graph-while"})
    EXPECT_TRUE(contains(read_text("page.html"), part));
}

}  // namespace
}  // namespace lockstep::test
