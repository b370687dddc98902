// What the author of a recorded program can gain, and how.
#pragma once

#include <lockstep/bench/timing/replay_costs.hpp>
#include <lockstep/bench/timing/results.hpp>
#include <lockstep/capture/record/recorded_run.hpp>

namespace lockstep {

/// All that the recording itself says. It needs no GPU.
StepAdvice advice_on(const std::string& subject, const record::RecordedRun& run);
/// With the times of the rows of `group`.
StepAdvice advice_on(const std::string& group, const record::RecordedRun& run, const Results& results,
                     const ReplayCosts& costs);

std::string to_text(const StepAdvice& advice);

}  // namespace lockstep
