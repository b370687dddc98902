// Times one case under the strategies whose bits were right.
#pragma once

#include <lockstep/bench/timing/results.hpp>
#include <lockstep/core/cuda/device.hpp>
#include <lockstep/verify/verify.hpp>

namespace lockstep {

struct Comparison {
  NamedCase subject;
  StrategyKind reference;
  const ShortRun* expected;  ///< the reference's
  std::vector<std::pair<StrategyKind, Check>> candidates{};
  std::optional<StrategyKind>
      plain{};  ///< on the GPU, if it can run: it checks a candidate that has no rival
};

struct TimingOptions {
  double seconds = 0;  ///< for all repetitions of all candidates
  StoppingRule rule{};
  bool cold = false;
  std::optional<Device> gpu{};  ///< whose clocks and users are watched
};

/// Adds a row for each candidate. If the last state of its timed run is not that of another strategy, or is
/// not finite, it adds a failed check instead.
void time_case(const Comparison& comparison, const TimingOptions& options, Results& results);

}  // namespace lockstep
