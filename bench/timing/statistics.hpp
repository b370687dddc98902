#pragma once

#include <functional>
#include <random>
#include <vector>

#include <lockstep/verify/verdict.hpp>

namespace lockstep {

/// `values` must not be empty.
double median(std::vector<double> values);

/// The median of some times, and how well it is known.
struct Estimate {
  Estimate() = default;
  Estimate(double middle, double error, int values) : median(middle), relative_error(error), count(values) {}
  /// The error comes from order statistics, by the method of McKean and Schrader. It therefore assumes no
  /// distribution and ignores outliers.
  explicit Estimate(std::vector<double> times);

  double median = 0;
  double relative_error = 0;  ///< one standard error; it means nothing if `count` is 1
  int count = 0;

  /// Of the 95% interval, relative. Infinite for one value.
  [[nodiscard]] double half_width() const;
};

/// Bounds on the logarithm of one time over another.
struct LogRatio {
  double low, high;
};

/// Slower or faster if all of `sure` lies beyond the threshold. Otherwise the same if `likely` rules out a
/// slowdown beyond it, and inconclusive if not.
Verdict judge_ratio(const LogRatio& sure, const LogRatio& likely, double threshold);
/// Whether the 95% intervals leave no doubt. One repetition has no interval, and counts as it stands.
bool is_faster(const Estimate& one, const Estimate& other);

/// The t that Student's distribution exceeds in size with probability `risk`.
double student_bound(double risk, double degrees_of_freedom);

struct StoppingRule {
  double precision = 0.005;  ///< the half width that every interval should reach
  int fewest = 5;            ///< rounds, whatever the time
  int enough = 15;           ///< before a tight interval is believed
  int most = 100;
};

/// Calls `measure(i)` for each i below `count`, in rounds whose order is random, so that a drift of the
/// machine affects all equally. It stops when the first `judged` medians are precise, or when `out_of_time()`
/// is true after a round.
std::vector<Estimate> interleave(std::size_t count, std::size_t judged, const StoppingRule& rule,
                                 std::mt19937_64& random, const std::function<double(std::size_t)>& measure,
                                 const std::function<bool()>& out_of_time);

}  // namespace lockstep
