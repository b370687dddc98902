#pragma once

#include <fmt/format.h>

#include <lockstep/core/support/stopwatch.hpp>
#include <lockstep/tests/support/child.hpp>

namespace lockstep::test {

/// Runs commands under a real mpirun. In the GPU tests, the ranks share the available GPUs.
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
    // Open MPI leaks, and freed memory that AddressSanitizer holds back would count as a rank's.
    setenv("ASAN_OPTIONS", "detect_leaks=0:quarantine_size_mb=1", 1);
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
    constexpr double patience = 400;  // enough under the sanitizers, on a busy machine
    const Stopwatch watch;
    const bool hangs = child.wait_until([&] { return watch.seconds() > patience; });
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

}  // namespace lockstep::test
