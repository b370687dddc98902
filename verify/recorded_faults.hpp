// The verdict on what a user's own launch code has done.
#pragma once

#include <lockstep/capture/recording.hpp>
#include <lockstep/verify/reference.hpp>

namespace lockstep {

struct RecordingReport {
  std::vector<std::pair<std::string, Finding>> findings{};  ///< each after the name of its check
  std::string summary{};  ///< "2 kernels and 0 other nodes; steps 1 to 1,000 repeat with period 2"
  /// The program differs from itself, and its launches can be run one at a time to find out why.
  bool may_race = false;
};

/// `state_after(steps)` runs an adopted program's own loop again, from step 0.
RecordingReport judge_recording(const capture::Recording& recording,
                                const std::function<Fields(std::int64_t)>& state_after);

}  // namespace lockstep
