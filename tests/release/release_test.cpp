// Files that releases wrote. The hashes here are those of their own unbroken runs.
#include <lockstep/bench/profile/findings.hpp>
#include <lockstep/bench/timing/grouped_rows.hpp>
#include <lockstep/run/sweep_index.hpp>
#include <lockstep/tests/support/command_test.hpp>

namespace lockstep::test {
namespace {

class Release : public CommandTest {
 protected:
  explicit Release(const char* files = LOCKSTEP_RELEASES "/c466309/files") : files_(files) {}

  void SetUp() override {
    CommandTest::SetUp();
    std::filesystem::copy(files_, ".", std::filesystem::copy_options::recursive);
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

 private:
  const char* files_;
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
  EXPECT_EQ(word_of(hash->verdict), "identical");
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

class Release784fac3 : public Release {
 protected:
  Release784fac3() : Release(LOCKSTEP_RELEASES "/784fac3/files") {}
};

TEST_F(Release784fac3, HyperboloidalRunIsExtendedInEachPrecision) {
  for (const auto& [precision, hash] :
       {std::pair{"double", "3bc1765f21e3980916260877fc81ac7783ea7e1078aed48cbbf25ea23480a2d8"},
        std::pair{"double-double", "be333b40562c4ab9db22b07333adc0e8fd82a3556011b5e5384d055df3b5b0fa"}}) {
    const std::string file = precision + std::string(".h5");
    const Words settings{fmt::format("equation.precision=\"{}\"", precision), "time.steps=45"};
    ASSERT_TRUE(exits(cli::success, {"export", file}));
    const std::string stored = out;
    ASSERT_TRUE(exits(cli::success, {"run", "horizon.toml", "--out", file, "--resume"}, settings));
    EXPECT_TRUE(contains(out, hash));
    EXPECT_FALSE(contains(err, "again")) << "the stored state must serve";
    ASSERT_TRUE(exits(cli::success, {"export", file}));
    const std::string extended = out;
    EXPECT_GT(extended.size(), stored.size());
    ASSERT_TRUE(exits(cli::success, {"run", "horizon.toml", "--out", "whole.h5", "--force"}, settings));
    ASSERT_TRUE(exits(cli::success, {"export", "whole.h5"}));
    EXPECT_EQ(out, extended);
  }
}

TEST_F(Release784fac3, KilledRunIsReadAndResumedWithItsJournal) {
  ASSERT_LT(Hdf5File("killed.h5", Hdf5File::Mode::read).shape("/probes/t").at(0), 401U);
  ASSERT_TRUE(exits(cli::success, {"export", "killed.h5"}));
  EXPECT_EQ(std::count(out.begin(), out.end(), '\n'), 1 + 401);
  EXPECT_TRUE(contains(out, "\n4,2,1,1,-0.5491859779809048,0.2570300893680742,"));
  const Words settings{"time.steps=90000", "output.probe_every=100", "time.dt=1e-4"};
  expect_resumes_to("3cabaaaccf8e5a4d9092c718b4b8e2f6c21e6a72d65f627a2f35a93f91e4ddc3", "wave.toml",
                    "killed.h5", settings);
  expect_as_unbroken("killed.h5", settings);
}

TEST_F(Release784fac3, GateFileOpensWhole) {
  const Results results = parse_results(read_text("gate.json"), "gate.json");
  const GateRecord gate = results.gate.value();
  EXPECT_EQ(gate.base_commit, "784fac35dff4");
  EXPECT_EQ(gate.threshold, 0.5);
  ASSERT_EQ(gate.changes.size(), 1U);
  EXPECT_EQ(gate.changes[0].name, "heat/cpu-tiled");
  EXPECT_EQ(word_of(gate.changes[0].verdict), "same");
  EXPECT_DOUBLE_EQ(gate.changes[0].after, 1.182862694250379e-6);
  EXPECT_DOUBLE_EQ(gate.changes[0].high, 1.0148583126665507);
  EXPECT_EQ(results.rows.size(), 1U);
  EXPECT_TRUE(exits(cli::success, {"compare", "gate.json", "gate.json", "--threshold", "50"}));
  ASSERT_TRUE(exits(cli::success, {"report", "gate.json", "--out", "page.html"}));
  EXPECT_TRUE(contains(read_text("page.html"), "The gate passed at a threshold of 50%: 1 same."));
}

}  // namespace
}  // namespace lockstep::test
