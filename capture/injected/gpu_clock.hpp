#pragma once

#include <deque>

#include <lockstep/capture/injected/driver.hpp>
#include <lockstep/capture/record/time_samples.hpp>
#include <lockstep/core/support/stopwatch.hpp>

namespace lockstep::record {

/// Times some launches of each kernel and graph with events. No capture may be in progress at any call.
class GpuClock {
 public:
  /// Round a launch, whose context is current.
  void start(std::size_t kind, CUstream stream);
  void stop();
  /// In place of `stop`, after a launch that has failed.
  void cancel() { open_.reset(); }
  /// Reads the events that are complete.
  void collect();
  /// Drops the events, as their context has ended or is no longer that of the steps.
  void forget();

  [[nodiscard]] bool has_events() const { return !queued_.empty(); }
  [[nodiscard]] TimeBounds bounds() const { return samples_.bounds(); }

 private:
  struct Sample {
    std::size_t kind;
    int weight;
    CUstream stream;
    CUevent start, stop;
    double idle_seconds = 0;
  };

  CUevent spare_event();

  TimeSamples samples_;
  CUcontext context_ = nullptr;
  std::optional<Sample> open_;
  Stopwatch since_start_;
  std::deque<Sample> queued_;
  std::vector<CUevent> spare_;
};

}  // namespace lockstep::record
