#include <bit>
#include <cmath>
#include <utility>

#include <lockstep/capture/record/time_samples.hpp>
#include <lockstep/core/support/seeded.hpp>

namespace lockstep::record {

// One in each stretch is timed, at a place that follows no period.
int TimeSamples::weight_of_next(std::size_t kind) {
  constexpr std::uint64_t shortest_stretch = 16, longest_stretch = 256, stretches_per_doubling = 32;
  const std::uint64_t count = series_[kind].launches++;
  if (count < shortest_stretch) return 1;
  const std::uint64_t stretch =
      std::clamp(std::bit_floor(count / stretches_per_doubling), shortest_stretch, longest_stretch);
  return count % stretch == mixed(count / stretch) % stretch ? static_cast<int>(stretch) : 0;
}

// The variance is that of successive differences, so a lasting change of cost hardly counts as scatter.
void TimeSamples::add(std::size_t kind, int weight, double seconds, double idle_seconds) {
  const double busy = std::max(seconds - idle_seconds, 0.0);
  sums_.least += weight * busy;
  sums_.most += weight * seconds;
  const double change = busy - std::exchange(series_[kind].latest, busy).value_or(busy);
  variance_ += weight * (weight - 1) * change * change / 2;
}

TimeBounds TimeSamples::bounds() const {
  const double doubt = 2 * std::sqrt(variance_);
  return {std::max(sums_.least - doubt, 0.0), sums_.most + doubt};
}

}  // namespace lockstep::record
