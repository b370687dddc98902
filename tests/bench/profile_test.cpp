// `profile --from`, on the real exports that profiles/ holds.
#include <lockstep/bench/profile/findings.hpp>
#include <lockstep/bench/profile/nsys.hpp>
#include <lockstep/core/error.hpp>
#include <lockstep/tests/support/command_test.hpp>

namespace lockstep::test {
namespace {

namespace fs = std::filesystem;

class Profile : public CommandTest {
 protected:
  void SetUp() override {
    CommandTest::SetUp();
    fs::copy(fs::path(LOCKSTEP_PROFILES) / "h200" / "jacobi-small", "saved");
  }

  testing::AssertionResult analysed(int status) {
    return exits(status, {"profile", "--from", "saved", "--out", "again"});
  }

  /// Replaces the first `from` at or after `start`.
  static void edit(const std::string& file, const std::string& from, const std::string& to,
                   const std::string& start = "") {
    std::string text = read_text("saved/" + file);
    write_text("saved/" + file,
               text.replace(text.find(from, text.rfind(start, start.empty() ? 0 : std::string::npos)),
                            from.size(), to));
  }
};

TEST_F(Profile, FindingsFollowFromTheTrace) {
  ASSERT_TRUE(analysed(cli::success));
  std::map<std::string, Findings> found;
  for (const Findings& one : parse_findings(read_text("again/findings.json"), ""))
    found[one.run.strategy] = one;
  const Findings& updated = found.at("graph-update");
  EXPECT_EQ(updated.run.steps, 26);
  EXPECT_EQ(updated.run.counters.kernel_launches, 0);
  EXPECT_EQ(updated.kernels, 4) << "a graph's kernels are in the trace";
  EXPECT_EQ(updated.bound_by, "launches");
  EXPECT_DOUBLE_EQ(updated.copies, 27.0 / 26);
  EXPECT_DOUBLE_EQ(updated.waits, 28.0 / 26);
  EXPECT_GT(updated.update_us, 0);
  EXPECT_GT(updated.instantiate_us, 0);
  const Findings& looped = found.at("graph-while");
  EXPECT_EQ(looped.run.steps, 26) << "from the device's own counter";
  EXPECT_EQ(looped.copies, 0);
  EXPECT_DOUBLE_EQ(looped.waits, 1.0 / 26);

  ASSERT_TRUE(exits(cli::success, {"report", "again/findings.json", "--out", "out.html"}));
  for (const char* part : {"jacobi-small under graph-while", "Launch-bound", "<svg"})
    EXPECT_TRUE(contains(read_text("out.html"), part));
}

TEST_F(Profile, TraceThatContradictsTheCountersFails) {
  edit("graph-update_run.json", "\"graph_launches\":26", "\"graph_launches\":25");
  edit("graph-update_run.json", "\"planned_kernels\":104", "\"planned_kernels\":105");
  EXPECT_TRUE(analysed(cli::check_failed));
  EXPECT_TRUE(contains(out, "the trace has 26 graph launches, and Lockstep counted 25"));
  EXPECT_TRUE(contains(out, "the trace has 104 kernels, and Lockstep counted 105"));
}

TEST_F(Profile, ALaunchInsideACaptureIsNoLaunch) {
  const std::string file = "graph-update_cuda_api_trace.csv";
  edit(file, "cudaGraphAddKernelNode", "cudaLaunchKernel", "cudaGraphCreate");
  EXPECT_TRUE(analysed(cli::check_failed));
  edit(file, "cudaGraphExecUpdate", "cudaStreamEndCapture", "cudaGraphCreate");
  edit(file, "cudaGraphCreate", "cudaStreamBeginCapture", "cudaGraphCreate");
  EXPECT_TRUE(analysed(cli::success));
}

TEST_F(Profile, CopyBetweenTheLaunchOfALoopAndItsWaitFails) {
  edit("graph-while_cuda_api_trace.csv", "cudaStreamSynchronize", "cudaMemcpyAsync", "cudaGraphLaunch");
  edit("graph-while_cuda_gpu_trace.csv", "[CUDA memset]",
       "[CUDA memcpy Host-to-Device]");  // so that the exports still add up
  EXPECT_TRUE(analysed(cli::check_failed));
  EXPECT_TRUE(contains(out, "cudaMemcpyAsync stands between the launch of the loop and its wait"));
}

TEST_F(Profile, EmptyCutOrRenamedExportIsAnError) {
  for (const std::string report : exported_reports) {
    const std::string file = "saved/graph-update_" + report + ".csv";
    const std::string whole = read_text(file);
    const std::size_t body = whole.find('\n') + 1;
    const std::string without_last_line = whole.substr(0, whole.rfind('\n', whole.size() - 2) + 1);
    const std::string renamed =
        std::string(std::count(whole.begin(), whole.begin() + static_cast<std::ptrdiff_t>(body), ','), ',') +
        "x\n" + whole.substr(body);
    for (const std::string& damaged : {std::string(), whole.substr(0, body),
                                       whole.substr(0, whole.size() - 9), without_last_line, renamed}) {
      write_text(file, damaged);
      EXPECT_TRUE(analysed(cli::bad_input)) << report;
      EXPECT_TRUE(contains(err, damaged == without_last_line ? "cut short" : file));
    }
    write_text(file, whole);
  }
  EXPECT_TRUE(exits(cli::bad_input, {"profile", "--from", "nowhere"}));
  EXPECT_TRUE(exits(cli::bad_input, {"profile", "--from", "saved", "--strategies", "stream"}));
  EXPECT_TRUE(contains(err, "stream_run.json"));
}

TEST_F(Profile, AnOldNsysIsRefusedByItsVersion) {
  const auto install = [](const std::string& version) {
    write_text("nsys", "#!/bin/sh\necho NVIDIA Nsight Systems version " + version + "\n");
    fs::permissions("nsys", fs::perms::owner_all);
  };
  install("2022.4.2.50-32196742v0");
  EXPECT_THROW(Nsys("nsys"), EnvironmentError);
  install("2023.1.2.43-32377213v0");
  EXPECT_NO_THROW(Nsys("nsys"));
}

TEST_F(Profile, NsysGetsEachWordAsItIs) {
  write_text("nsys", "#!/bin/sh\nprintf '<%s>' \"$@\"\n");
  fs::permissions("nsys", fs::perms::owner_all);
  Nsys("nsys").capture({"program", "a b; $(touch planted)"}, "100%");
  const std::string log = read_text("100%.log");
  for (const char* part : {"<--cuda-graph-trace=node>", "/100%%><program><a b; $(touch planted)>",
                           " program 'a b; $(touch planted)'\n"})
    EXPECT_TRUE(contains(log, part));
  EXPECT_FALSE(fs::exists("planted"));
  write_text("nsys", "#!/bin/sh\nexit 1\n");
  fs::permissions("nsys", fs::perms::owner_all);
  EXPECT_THROW(Nsys("nsys").capture({"program"}, "failing"), EnvironmentError);
  EXPECT_THROW(Nsys("absent"), EnvironmentError);
}

}  // namespace
}  // namespace lockstep::test
