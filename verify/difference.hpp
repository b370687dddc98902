// Comparison of whole runs.
#pragma once

#include <lockstep/core/difference.hpp>
#include <lockstep/core/workload.hpp>

namespace lockstep {

/// All that is compared of a run.
struct Outcome {
  Fields state;
  Fields observations;

  static Outcome of(Run& run) { return {run.state(), run.take_observations()}; }
  /// Of a fresh run.
  static Outcome after(std::int64_t steps, const Workload& workload, const StrategyKind& kind);
};

std::optional<Difference> first_difference(const Outcome& expected, const Outcome& actual);

}  // namespace lockstep
