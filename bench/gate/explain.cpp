#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <lockstep/bench/gate/explain.hpp>
#include <lockstep/bench/timing/statistics.hpp>
#include <lockstep/core/support/text.hpp>

namespace lockstep {
namespace {

template <class Total>
double median_of_a_step(const std::vector<Sample>& samples, Total total) {
  std::vector<double> values;
  values.reserve(samples.size());
  for (const Sample& sample : samples)
    values.push_back(std::invoke(total, sample) / static_cast<double>(sample.steps));
  return median(values);
}

/// The three that grew most, of those that explain at least a tenth of `slowdown`. Each program timed its
/// operations alone, so one that grew by under 5% may only have met a slower moment.
std::vector<std::string> grown_operations(const std::array<std::map<std::string, double>, 2>& operations,
                                          double slowdown) {
  std::vector<std::pair<double, std::string>> grown;
  for (const auto& [name, after] : operations[1]) {
    const auto found = operations[0].find(name);
    const double before = found == operations[0].end() ? 0 : found->second;
    if (after - before < std::max(0.1 * slowdown, 0.05 * before)) continue;
    grown.emplace_back(after - before, found == operations[0].end()
                                           ? fmt::format("'{}' (new, {} us)", name, figure(1e6 * after))
                                           : fmt::format("'{}' ({} to {} us)", name, figure(1e6 * before),
                                                         figure(1e6 * after)));
  }
  std::sort(grown.rbegin(), grown.rend());
  std::vector<std::string> texts;
  for (std::size_t i = 0; i < std::min<std::size_t>(grown.size(), 3); ++i) texts.push_back(grown[i].second);
  return texts;
}

}  // namespace

std::string explain_slowdown(const std::array<std::vector<Sample>, 2>& samples,
                             const std::array<std::map<std::string, double>, 2>& operations) {
  const auto change = [&](auto total, double scale) {
    return fmt::format("{} to {}", figure(scale * median_of_a_step(samples[0], total)),
                       figure(scale * median_of_a_step(samples[1], total)));
  };
  const auto launches = [](const Sample& sample) { return static_cast<double>(sample.counters.launches()); };
  const std::vector<std::string> grown =
      grown_operations(operations, median_of_a_step(samples[1], &Sample::seconds) -
                                       median_of_a_step(samples[0], &Sample::seconds));
  return fmt::format(
      "for each step, host time went from {} us, device time from {} us, and launches from {}; {}",
      change(&Sample::submit_seconds, 1e6), change(&Sample::device_seconds, 1e6), change(launches, 1),
      grown.empty() ? "no single operation grew"
                    : fmt::format("the operations that grew most are {}", fmt::join(grown, ", ")));
}

}  // namespace lockstep
