#pragma once

#include <unordered_map>

#include <lockstep/capture/record/recorded_run.hpp>

namespace lockstep::record {

/// Estimates the GPU's time for all launches from that of a few. Equal runs have the same ones timed.
class TimeSamples {
 public:
  /// Counts a launch. Returns how many of its `kind` it stands for; with 0 it need not be timed.
  int weight_of_next(std::size_t kind);
  /// For up to `idle_seconds` of the `seconds`, the GPU may have waited for the launch to arrive.
  void add(std::size_t kind, int weight, double seconds, double idle_seconds);

  [[nodiscard]] TimeBounds bounds() const;

 private:
  struct Series {
    std::uint64_t launches = 0;
    std::optional<double> latest{};
  };

  std::unordered_map<std::size_t, Series> series_;
  TimeBounds sums_;
  double variance_ = 0;
};

}  // namespace lockstep::record
