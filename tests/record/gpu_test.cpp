// `record`, and the commands on its recordings, with programs that know nothing of Lockstep.
#include <regex>

#include <lockstep/adopt/recorded/recording_file.hpp>
#include <lockstep/bench/gate/recorded_runs.hpp>
#include <lockstep/bench/timing/results.hpp>
#include <lockstep/core/support/text.hpp>
#include <lockstep/tests/support/mpirun.hpp>
#include <lockstep/verify/own_result.hpp>

namespace lockstep::test {
namespace {

std::string beside_the_tests(const char* name) {
  return std::filesystem::read_symlink("/proc/self/exe").replace_filename(name);
}

/// PLAIN stands for that program.
Words words_of(const std::string& line) {
  Words words;
  std::istringstream text(line);
  for (std::string word; text >> word;) words.push_back(word == "PLAIN" ? beside_the_tests("plain") : word);
  return words;
}

/// Each command has a process of its own, since a replay may fault.
template <class Base>
class WithRecorder : public Base {
 protected:
  testing::AssertionResult ends(int status, const std::string& line, const Words& launcher = {}) {
    const int actual = Child(words_of(line), RLIM_INFINITY, launcher).end();
    log = read_text("child.log");
    if (actual == status) return testing::AssertionSuccess();
    return testing::AssertionFailure() << line << ": exit status " << actual << "\n" << log;
  }
  testing::AssertionResult says(int status, const std::string& line, const std::string& part) {
    const testing::AssertionResult result = ends(status, line);
    return result ? contains(log, part) : result;
  }

  /// `takers` are strategies that must have run.
  void expect_own_bits(const std::string& arguments,
                       const Words& takers = {"multi-stream", "graph-update", "graph-node-update",
                                              "graph-rebuild"}) {
    ASSERT_TRUE(says(0, "verify --json checks.json " + arguments, "has the program's own bits"));
    const std::vector<Check> checks = parse_checks(read_text("checks.json"));
    for (const std::string& name : takers)
      EXPECT_EQ(std::ranges::find(checks, name, &Check::name)->verdict, Verdict::identical) << name << "\n"
                                                                                            << log;
  }

  static record::RecordedRun run_in(const std::string& file) { return record::RecordingFile(file).run(); }
  /// It also expects that a second recording of base agrees with the first.
  Verdict results_of_head(const std::string& name) {
    const auto recorded = [&](int head) {
      EXPECT_TRUE(ends(0, fmt::format("record --out a.rec -- PLAIN {} head={}", name, head)));
      return run_in("a.rec");
    };
    const record::RecordedRun base = recorded(0), again = recorded(0), head = recorded(1);
    EXPECT_EQ(compare_recorded_runs({name, base, again}, {}).at(0).verdict, Verdict::identical) << name;
    return compare_recorded_runs({name, base, head}, {}).at(0).verdict;
  }
  static bool is_folder_clean() {
    return std::ranges::none_of(std::filesystem::directory_iterator("."), [](const auto& entry) {
      return entry.path().string().find(".rec") != std::string::npos;
    });
  }

  std::string log;
};

using Record = WithRecorder<SubjectCommandTest>;
using RecordRanks = WithRecorder<Mpirun>;

std::string name_of_test(const testing::TestParamInfo<std::string>& info) {
  return std::regex_replace(info.param, std::regex("[^a-z0-9]"), "_");
}

class Replayed : public Record, public testing::WithParamInterface<std::string> {};

TEST_P(Replayed, HasItsOwnBits) {
#ifndef LOCKSTEP_PLAIN_HAS_LIBRARIES
  if (GetParam() == "libraries") GTEST_SKIP() << "the toolkit lacks cuBLAS, cuFFT or cuSPARSE";
#endif
  expect_own_bits("-- PLAIN " + GetParam());
}

INSTANTIATE_TEST_SUITE_P(Record, Replayed,
                         testing::Values("stencil", "libraries", "thrust", "own_graph", "own_graph by_node=1",
                                         "streams", "other_threads", "forks", "variables", "managed_variable",
                                         "texture", "reallocates", "reallocates async=1", "virtual_memory",
                                         "shared_memory", "shared_memory managed=1", "cooperative",
                                         "clusters", "tensor_map", "prints", "round_trip", "stored_pointer",
                                         "unused_pointer", "steady steps=12", "steady steps=100 reset=1"),
                         name_of_test);

class FusedRecording : public Record, public testing::WithParamInterface<std::string> {};

TEST_P(FusedRecording, HasTheProgramsOwnBits) {
  setenv("LOCKSTEP_TRY_EVERY_FUSION", "1", 1);
  expect_own_bits(fmt::format("--strategies fused-jit --window 41 -- {} {} 200",
                              beside_the_tests("../lockstep-solvers"), GetParam()),
                  {"fused-jit"});
  unsetenv("LOCKSTEP_TRY_EVERY_FUSION");
  EXPECT_TRUE(contains(log, ", fused-jit turns the "));
}

INSTANTIATE_TEST_SUITE_P(Solvers, FusedRecording,
                         testing::Values("rk4 3000", "maxwell 100", "burgers 90", "atmosphere 60",
                                         "spinodal 24", "hydro 9", "cg 128"),
                         name_of_test);

class Framework : public Replayed {};

TEST_P(Framework, HasItsOwnBits) {
  const std::string module = GetParam().substr(0, GetParam().find('_'));
  if (ChildProcess({"/usr/bin/env", "python3", "-c",
                    "import importlib.util as u; assert u.find_spec('" + module + "')"},
                   ".")
          .wait(60)
          .value()
          .status != 0)
    GTEST_SKIP() << "python3 lacks " << module;
  expect_own_bits("-- python3 " + beside_the_tests("frameworks.py") + " " + GetParam());
}

INSTANTIATE_TEST_SUITE_P(Record, Framework, testing::Values("cupy", "torch", "torch_graph", "jax"),
                         name_of_test);

TEST_F(Record, EveryGraphStrategyTakesAStepThatRepeats) {
  expect_own_bits("-- PLAIN steady", {"graph", "graph-step", "graph-batch", "graph-while"});
}

TEST_F(Record, ARaceBetweenStepsIsNamedFromTheCode) {
  EXPECT_TRUE(says(1, "verify -- PLAIN unjoined", "nothing orders 'stir"));
  expect_own_bits("-- PLAIN unjoined joins=1", {"graph-parallel"});
  EXPECT_TRUE(says(0, "explain -- PLAIN unjoined joins=1", "and the accesses of"));
}

TEST_F(Record, TwoWritesGetATrial) {
  EXPECT_TRUE(says(1, "verify -- PLAIN both_write", "with another value"));
  EXPECT_TRUE(says(0, "verify -- PLAIN both_write same=1", "harmless only if both write the same value"));
}

TEST_F(Record, WhatCannotBeReplayedIsNamedAndNotTimed) {
  for (const auto& [name, cause] : {std::pair{"heap", "device's heap"},
                                    {"virtual_calls", "virtual functions"},
                                    {"nccl", "it calls NCCL"},
                                    {"two_contexts", "several GPUs or contexts"},
                                    {"array", "CUDA arrays"},
                                    {"no_change", "left the GPU's memory as it was"},
                                    {"frames", "too much to follow"},
                                    {"conditional", "such as a conditional one"},
                                    {"clock", "two replays differ"},
                                    {"clock_to_host", "two replays differ"},
                                    {"shared_memory waits=0", "mapped memory"}}) {
    EXPECT_TRUE(says(1, std::string("bench -- PLAIN ") + name, cause));
    EXPECT_FALSE(contains(log, "Advice"));
    EXPECT_FALSE(contains(log, "us/step"));
  }
}

TEST_F(Record, AtomicsGetAToleranceThatWorks) {
  ASSERT_TRUE(ends(0, "record --out a.rec -- PLAIN histogram"));
  ASSERT_TRUE(ends(1, "verify a.rec"));
  std::smatch setting;
  ASSERT_TRUE(std::regex_search(log, setting, std::regex("--set recording.tolerance=\\S+"))) << log;
  EXPECT_TRUE(says(0, "verify a.rec " + setting.str(), "within the tolerance"));
  EXPECT_TRUE(ends(1, "verify a.rec --set recording.tolerance=1e-30"));
}

TEST_F(Record, BenchNamesEachCallOfTheHostAndWhatChanges) {
  ASSERT_TRUE(ends(0, "bench --seconds 0 --out times.json -- PLAIN host_read wait_from=0"));
  const Results results = parse_results(read_text("times.json"), "times.json");
  const StepAdvice& advice = results.advice.at(0);
  ASSERT_EQ(advice.calls.size(), 3) << log;
  for (const auto& row : std::span(advice.calls).subspan(1)) {
    EXPECT_TRUE(contains(row[0], "at loops.cu:"));
    EXPECT_EQ(std::stod(row[1]), 1);
    EXPECT_GT(std::stod(row[2]), 0);
    EXPECT_EQ(row[4], row[0].starts_with("wait") ? "no" : "yes");
  }
  for (const char* part : {"own loop took", "graphs between the host's calls", "With no waits",
                           "need 1 graph,", "argument 3 of 'stir' keeps changing"})
    EXPECT_TRUE(contains(log, part));
  ASSERT_TRUE(ends(0, "report times.json --out page.html"));
  EXPECT_TRUE(contains(read_text("page.html"), "at loops.cu:"));
}

TEST_F(Record, PointersThatMoveBetweenCheckAndTimingAreNoDifference) {
  EXPECT_TRUE(says(0, "bench --seconds 0 -- PLAIN variables", "With no waits, it takes"));
}

TEST_F(Record, ProfileTracesARecording) {
  ASSERT_TRUE(ends(0, "record --out a.rec --window 8 -- PLAIN host_read"));
  const testing::AssertionResult traced =
      says(0, "profile a.rec --strategies stream,graph-update --out traces", "a under graph-update");
  if (contains(log, "--nsys")) GTEST_SKIP() << log;
  EXPECT_TRUE(traced);
}

TEST_F(Record, TheProgramKeepsItsOutputAndStatus) {
  const ChildProcess alone(words_of("PLAIN host_read"), ".");
  ASSERT_EQ(alone.wait(60).value().status, 0);
  EXPECT_TRUE(says(7, "record --out a.rec -- PLAIN host_read status=7", alone.output()));
  EXPECT_EQ(std::filesystem::status("a.rec").permissions(),
            std::filesystem::perms::owner_read | std::filesystem::perms::owner_write);
  const record::RecordedRun run = run_in("a.rec");
  EXPECT_EQ(run.steps, 300);
  EXPECT_EQ(run.totals.kernels, 900);
  EXPECT_EQ(run.checksums.back().step, 300);
  EXPECT_EQ(run.downloads.at(0).count, 300);
  EXPECT_GT(run.totals.gpu_time.most, 0);
  EXPECT_EQ(std::ranges::count(run.at_end, 16384, &record::Checksums::Array::bytes), 2);
  EXPECT_TRUE(says(2, "run a.rec --out a.h5", "is a recording"));
}

TEST_F(Record, TheUserCanNameTheStepAndTheWindow) {
  for (const auto& [naming, steps] :
       {std::pair{"--range advance", 300}, {"--kernel stir", 600}, {"--period 6", 150}}) {
    ASSERT_TRUE(
        ends(0, fmt::format("record --out a.rec {} --first-step 90 --window 7 -- PLAIN host_read", naming)));
    const record::RecordedRun run = run_in("a.rec");
    EXPECT_EQ(run.steps, steps) << naming;
    EXPECT_EQ(run.window.describe(), "steps 90 to 96");
    expect_own_bits("a.rec");
  }
  EXPECT_TRUE(says(2, "record --out b.rec --kernel absent -- PLAIN host_read", "sample, stir"));
  EXPECT_TRUE(says(2, "record --out b.rec --range absent -- PLAIN host_read", "no NVTX range"));
}

TEST_F(Record, KernelsOutsideTheWindowAreNamed) {
  EXPECT_TRUE(says(0, "verify --kernel sample --window 8 -- PLAIN host_read probe_every=120",
                   "not replayed, such as 'probe'"));
}

TEST_F(Record, AProgramThatCrashesOrHasNoStepLeavesNoFile) {
  EXPECT_TRUE(says(128 + SIGSEGV, "record --out a.rec -- PLAIN host_read crash=280", "Segmentation fault"));
  EXPECT_TRUE(says(2, "record --out a.rec -- PLAIN steady steps=2", "has no step"));
  EXPECT_TRUE(says(2, "record --out a.rec -- true", "has not used CUDA"));
  EXPECT_TRUE(is_folder_clean());
}

TEST_F(Record, ARunThatIsCutShortIsNotJudgedWhole) {
  ASSERT_TRUE(says(0, "record --out a.rec --stop --kernel sample -- PLAIN host_read steps=2000000000",
                   "of at least"));
  ASSERT_TRUE(says(0, "record --out b.rec --window 8 -- PLAIN host_read quit=280", "of at least"));
  expect_own_bits("b.rec");
  EXPECT_TRUE(says(3, "gate a.rec a.rec --threshold 1000", "was cut short"));
  EXPECT_TRUE(ends(0, "gate a.rec a.rec --threshold 1000 --allow incomplete"));
}

/// Those that depend on time are in bench/programs/prove-record.
TEST_F(Record, TheGateFindsWhatChangesAfterTheWindow) {
  const auto judges = [&](int status, const std::string& change, const std::string& part) {
    EXPECT_TRUE(ends(0, "record --out head.rec --window 8 -- PLAIN host_read " + change));
    return says(status, "gate base.rec head.rec --threshold 10000 --out gate.json", part);
  };
  ASSERT_TRUE(ends(0, "record --out base.rec --window 8 -- PLAIN host_read"));
  EXPECT_TRUE(judges(0, "shift=3000000", "identical"));
  EXPECT_TRUE(ends(0, "report gate.json --out page.html"));
  EXPECT_TRUE(judges(1, "late=299", "after step 300, allocation"));
  EXPECT_TRUE(judges(1, "wait_from=298", "waits: they rose"));
}

TEST_F(Record, TheGateSeesEveryResult) {
  for (const char* name : {"counters", "output_after_the_loop", "sweep"})
    EXPECT_EQ(results_of_head(name),
              name == std::string("counters") ? Verdict::inconclusive : Verdict::differs)
        << name;
}

TEST_F(Record, TheGateSeesResultsThatOnlyTheHostKeeps) {
  for (int way = 0; way < 6; ++way)
    EXPECT_EQ(results_of_head(fmt::format("passing_result way={}", way)), Verdict::differs) << way;
}

TEST_F(Record, TheGateDoesNotPassAScriptOnOneOfItsPrograms) {
  write_text("two.sh", fmt::format("{0} steady steps=50; {0} host_read", beside_the_tests("plain")));
  ASSERT_TRUE(says(0, "record --out a.rec -- sh two.sh", "it runs 2 CUDA programs"));
  EXPECT_TRUE(says(3, "gate a.rec a.rec --threshold 10000", "it runs 2 CUDA programs"));
}

TEST_F(Record, AStreamThatWaitsForTheHostHoldsNothingUp) {
  EXPECT_TRUE(says(2, "verify --kernel count -- PLAIN held_stream", "name another start"));
  expect_own_bits("--kernel stir -- PLAIN held_stream");
}

TEST_F(RecordRanks, EachWritesItsOwnFile) {
  ASSERT_TRUE(ends(0, "record --out a.rec -- PLAIN host_read", launcher(2)));
  ASSERT_TRUE(ends(0, "record --out b.rec -- mpirun -n 2 PLAIN steady"));
  for (const char* file : {"a.0.rec", "a.1.rec", "b.0.rec", "b.1.rec"}) expect_own_bits(file);
}

/// As on a GPU that cannot run the code which the program ran.
TEST_F(Record, TheFatbinStandsInForTheCubin) {
  ASSERT_TRUE(ends(0, "record --out a.rec -- PLAIN variables"));
  const record::RecordingFile file("a.rec");
  record::RecordedRun run = file.run();
  for (const auto image : {&record::Module::cubin, &record::Module::portable}) {
    for (record::Module& module : run.modules) module.*image = {};
    const NamelessFile copy;
    record::write_recording(run, file.bytes_of({0, SIZE_MAX}), copy.descriptor(), "copy");
    EXPECT_TRUE(image == &record::Module::cubin ? says(0, "verify " + copy.path(), "own bits")
                                                : says(3, "verify " + copy.path(), "has no code of"));
  }
}

TEST_F(Record, MemoryMovesIfItsAddressesAreTaken) {
  ASSERT_TRUE(ends(0, "record --out a.rec -- PLAIN variables"));
  EXPECT_TRUE(contains(run_in("a.rec").window.sites.at(0).where, "memory.cu:"));
  const Registry registry;
  const NamedCase first = program.built_in.load("a.rec"), second = program.built_in.load("a.rec");
  for (const NamedCase* subject : {&first, &second})
    EXPECT_EQ(check_own_result(*subject->workload, registry.find("stream")).at(0).verdict, Verdict::passed);
}

}  // namespace
}  // namespace lockstep::test
