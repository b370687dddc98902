#pragma once

#include <cstdint>
#include <optional>

namespace lockstep::record {

/// Times a loop from the host, which may run far ahead of the GPU. So it counts only up to a moment at which
/// the two were level.
class LoopClock {
 public:
  struct Moment {
    double seconds = 0;
    std::int64_t steps_done = 0;
  };

  /// The GPU must be idle at both.
  void start(Moment now);
  void stop(Moment now);

  void begin_step(Moment now);
  /// The host has waited for the GPU, after `idle_seconds` without a call of CUDA.
  void note_wait(double seconds, double idle_seconds);

  [[nodiscard]] bool is_running() const { return start_.has_value(); }
  [[nodiscard]] std::int64_t steps() const { return total().steps_done; }
  /// 0 if no step has been timed.
  [[nodiscard]] double step_seconds() const;

 private:
  [[nodiscard]] Moment total() const;

  Moment earlier_;  ///< the sum of the stretches that have ended
  std::optional<Moment> start_;
  Moment level_;
  std::int64_t steps_done_ = 0;
  bool has_waited_ = false, waited_in_last_step_ = false;
};

}  // namespace lockstep::record
