#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include <boost/math/distributions/students_t.hpp>

#include <lockstep/bench/timing/statistics.hpp>

namespace lockstep {

double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

Estimate::Estimate(std::vector<double> times)
    : median(lockstep::median(times)), count(static_cast<int>(times.size())) {
  if (count < 2) return;
  std::sort(times.begin(), times.end());
  // Two values a known number of the median's standard errors apart, since its rank is binomial.
  const int inward =
      std::max(static_cast<int>(std::lround((count + 1) / 2.0 - 0.98 * std::sqrt(count))) - 1, 0);
  const double errors_apart = 2.0 * (count - 1 - 2 * inward) / std::sqrt(count);
  relative_error = std::log(times[count - 1 - inward] / times[inward]) / errors_apart;
}

double Estimate::half_width() const {
  return count < 2 ? std::numeric_limits<double>::infinity()
                   : student_bound(0.05, count - 1) * relative_error;
}

Verdict judge_ratio(const LogRatio& sure, const LogRatio& likely, double threshold) {
  const double limit = std::log1p(threshold);
  if (sure.low > limit) return Verdict::slower;
  if (sure.high < -limit) return Verdict::faster;
  return likely.high <= limit ? Verdict::same : Verdict::inconclusive;
}

bool is_faster(const Estimate& one, const Estimate& other) {
  const double middle = std::log(one.median / other.median);
  const double margin = (one.count > 1 ? one.half_width() : 0) + (other.count > 1 ? other.half_width() : 0);
  const LogRatio bounds{middle - margin, middle + margin};
  return judge_ratio(bounds, bounds, 0) == Verdict::faster;
}

double student_bound(double risk, double degrees_of_freedom) {
  using namespace boost::math;
  return quantile(complement(
      students_t_distribution<double, policies::policy<policies::promote_double<false>>>(degrees_of_freedom),
      risk / 2));
}

std::vector<Estimate> interleave(std::size_t count, std::size_t judged, const StoppingRule& rule,
                                 std::mt19937_64& random, const std::function<double(std::size_t)>& measure,
                                 const std::function<bool()>& out_of_time) {
  std::vector<std::size_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::vector<std::vector<double>> times(count);
  const auto precise = [&](const std::vector<double>& values) {
    return Estimate(values).half_width() <= rule.precision;
  };
  for (int round = 1; round <= rule.most; ++round) {
    std::shuffle(order.begin(), order.end(), random);
    for (const std::size_t index : order) times[index].push_back(measure(index));
    if (round >= rule.fewest && out_of_time()) break;
    if (round >= rule.enough &&
        std::all_of(times.begin(), times.begin() + static_cast<std::ptrdiff_t>(judged), precise))
      break;
  }
  return {times.begin(), times.end()};
}

}  // namespace lockstep
