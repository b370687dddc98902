// Finds where a strategy first diverges from the reference.
#pragma once

#include <lockstep/verify/reference.hpp>

namespace lockstep {

struct Divergence {
  std::int64_t step = 0;  ///< the first after which the outcomes differ; 0 is the initial data
  /// What first wrote other bytes. It is known when both run the same grain, and so the same operations.
  std::optional<std::string> operation;
  Difference difference;

  [[nodiscard]] std::string describe() const;
};

/// `seen` is the difference after `steps`. It runs both again from the start, several times, so an
/// intermittent fault may be placed later than it first occurred.
Divergence locate(const Workload& workload, const StrategyKind& reference, const StrategyKind& suspect,
                  std::int64_t steps, const Difference& seen);

}  // namespace lockstep
