// The verdicts on recordings that were made by hand.
#include <lockstep/tests/capture/by_hand.hpp>
#include <lockstep/verify/recorded_faults.hpp>

namespace lockstep::test::by_hand {
namespace {

using capture::Hazard;
using CallFault = capture::SeenCalls::Fault;

class RecordedFaults : public testing::Test {
 protected:
  RecordedFaults() {
    record([](int done) { return step_with(done % 2); });
  }

  void record(const std::function<Step(int)>& step, int first = 0) {
    recording = recording_of(step, first);
    recording.expected = {{1, state_of(1)}, {11, state_of(11)}};
    Machine machine;
    recording.repetition = find_repetition(recording, machine);
  }

  /// The step makes a call that no capture can take.
  void make_call(CallFault fault, const std::string& culprit) {
    recording.calls[0].seen = {{{fault, "it " + culprit}}, {{fault, culprit}}};
    recording.not_captured = "the step cannot be captured: it " + culprit;
    recording.steps = {};
    recording.repetition = {};
  }

  testing::AssertionResult says(const char* word, const char* detail, const char* check = "captures") {
    report = judge_recording(recording, state_after);
    for (const auto& [name, finding] : report.findings) {
      if (name != check) continue;
      if (word_of(finding.verdict) != word)
        return testing::AssertionFailure() << word_of(finding.verdict) << ": " << finding.detail;
      return contains(finding.detail, detail);
    }
    return testing::AssertionFailure() << "there is no check of " << check;
  }

  capture::Recording recording;
  std::function<Fields(std::int64_t)> state_after = state_of;
  RecordingReport report;
};

TEST_F(RecordedFaults, StepsThatRepeatPass) {
  EXPECT_TRUE(says("passed", "1 kernel and 0 other nodes; steps 1 to 100 repeat with period 2"));
  EXPECT_EQ(report.findings.size(), 1U);
  recording.not_watched = "a profiler holds CUPTI";
  EXPECT_TRUE(says("skipped", "as a profiler holds CUPTI", "CUDA calls"));
}

TEST_F(RecordedFaults, StepsThatVaryMustSaySoAndHaveAWayBack) {
  const auto counting = [](int done) { return step_with(0, done); };
  record(counting);
  EXPECT_TRUE(says("VARIES",
                   "step 2 differs from step 1: in 'kernel', argument 2 is 1, and was 0. A graph would "
                   "freeze that: set .varies"));
  recording.declares_variation = true;
  EXPECT_TRUE(says("passed", "steps 1 to 100 vary"));
  record(counting, 11);
  EXPECT_TRUE(says("NOT REPEATABLE", "step 13 differs from step 12"));
}

TEST_F(RecordedFaults, APromisedPeriodIsChecked) {
  recording.promised_period = 4;
  EXPECT_TRUE(says("passed", "repeat with period 2, as promised for the rest"));
  recording.promised_period = 3;
  EXPECT_TRUE(says("VARIES", "it promises a period of 3, but its steps repeat with period 2"));
  record([](int done) { return step_with(0, done == 70 ? 1 : 0); });
  recording.promised_period = 1;
  EXPECT_TRUE(says("VARIES", "it promises a period of 1, but step 71 differs"));
  EXPECT_EQ(report.findings.back().second.harm, Finding::Harm::always);
}

TEST_F(RecordedFaults, ASecondRunMustGiveTheExpectedStates) {
  state_after = [](std::int64_t steps) { return state_of(steps == 11 ? 12 : steps); };
  EXPECT_TRUE(says("NOT REPEATABLE", "two runs of 11 steps from the same state differ at x"));
  EXPECT_TRUE(report.may_race);
  state_after = [](std::int64_t /*steps*/) -> Fields { throw CheckError("the reset threw"); };
  EXPECT_TRUE(says("NOT REPEATABLE", "the reset threw"));
  EXPECT_FALSE(report.may_race);
}

TEST_F(RecordedFaults, EachHazardIsAFault) {
  for (const auto& [hazard, word, detail] :
       {std::tuple{Hazard{Hazard::Kind::escaping_kernel, "the step", "flux"}, "ESCAPES",
                   "the step launches 'flux'"},
        {Hazard{Hazard::Kind::ran_while_captured}, "ESCAPES", "only being captured"},
        {Hazard{Hazard::Kind::unjoined_stream}, "ESCAPES", "a second stream"},
        {Hazard{Hazard::Kind::reused_host_memory, "the step"}, "HOST MEMORY REUSED", "the step refills"},
        {Hazard{Hazard::Kind::reported, "OWN WORD", "own reason"}, "OWN WORD", "own reason"},
        {Hazard{Hazard::Kind::reported, "warning", "own reason"}, "FAILED", "own reason"}}) {
    recording.hazard = hazard;
    EXPECT_TRUE(says(word, detail));
    EXPECT_EQ(report.findings.back().second.harm, Finding::Harm::always);
    EXPECT_EQ(status_of(report.findings.back().second.verdict), CheckStatus::failed);
  }
}

TEST_F(RecordedFaults, TheDefaultStreamIsSafeOnlyForAnAdoptedStep) {
  make_call(CallFault::uses_default_stream, "has the kernel 'flux'");
  EXPECT_TRUE(says("skipped", "the step cannot be captured"));
  recording.origin = Origin::gpu_plan;
  EXPECT_TRUE(says("ESCAPES", "operation 'loop' races with the others"));
  recording.origin = Origin::framework;
  EXPECT_TRUE(says("ESCAPES", "on the default stream"));
}

TEST_F(RecordedFaults, AFrameworksStepMustBeCaptured) {
  recording.origin = Origin::framework;
  recording.unchanged = {"bias"};
  EXPECT_TRUE(says("warning", "'bias' did not change in 11 steps", "state"));
  recording.repetition.frozen_value = "the rate changes";
  EXPECT_TRUE(says("VARIES", "the rate changes. A graph would freeze that. The likely cause"));
  make_call(CallFault::waits, "calls cudaStreamSynchronize");
  EXPECT_TRUE(says("WAITS", "the step calls cudaStreamSynchronize"));
  recording.calls[0].seen = {};
  EXPECT_TRUE(says("NOT CAPTURED", "the step cannot be captured"));
}

}  // namespace
}  // namespace lockstep::test::by_hand
