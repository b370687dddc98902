#pragma once

#include <cstdint>

#include <lockstep/core/support/stopwatch.hpp>

namespace lockstep {

/// When fused code is checked again: each time that a run has grown by half, unless the check is slow and
/// would take over a tenth of the time.
class RecheckSchedule {
 public:
  [[nodiscard]] bool is_at_a_check() const { return done_ == next_; }

  /// Makes the next pass a check, whatever it costs.
  void force() {
    next_ = done_;
    cost_ = 0;
  }

  /// At a check, once the work so far is complete.
  bool is_due() {
    next_ += next_ / 2 + 1;
    if (cost_ > 0.02 && since_.seconds() < 10 * cost_) return false;
    cost_ = 0;
    return true;
  }

  void add_cost(double seconds) {
    cost_ += seconds;
    since_ = {};
  }

  [[nodiscard]] std::int64_t passes_to_next_check() const { return next_ - done_; }
  void add_passes(std::int64_t passes) { done_ += passes; }
  [[nodiscard]] std::int64_t done() const { return done_; }

 private:
  std::int64_t done_ = 0, next_ = 32;
  double cost_ = 0;  ///< of the last check
  Stopwatch since_;
};

}  // namespace lockstep
