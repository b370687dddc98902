// Bit comparison of states.
#pragma once

#include <cstdint>

#include <lockstep/core/workload.hpp>

namespace lockstep {

/// How many doubles lie between `a` and `b`. +0 and -0 are 1 apart.
std::uint64_t ulp_distance(double a, double b);

struct Difference {
  std::string where;  ///< of the first value that differs
  double expected = 0;
  double actual = 0;
  std::size_t count = 0;  ///< of all that differ

  [[nodiscard]] std::string describe() const;
};

/// Compares bits, so +0 differs from -0. Throws `CheckError` if the fields or rows are not the same ones.
std::optional<Difference> first_difference(const Fields& expected, const Fields& actual);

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
