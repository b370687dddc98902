#pragma once

#include <algorithm>
#include <cstdint>

#include <lockstep/core/ranks/ranks.hpp>
#include <lockstep/core/run.hpp>
#include <lockstep/core/strategy.hpp>
#include <lockstep/core/support/long_task.hpp>
#include <lockstep/core/support/stopwatch.hpp>

namespace lockstep {

/// The steps that a run takes between two synchronisations with the host: enough to hide the wait, and few
/// enough that progress is updated and a signal is handled promptly.
class BatchSize {
 public:
  [[nodiscard]] std::int64_t steps() const { return steps_; }

  /// After each batch. It is collective, since all ranks must take the same steps.
  void adapt(const Ranks& ranks) {
    if (!ranks.any(watch_.seconds() >= 0.2)) steps_ = std::min<std::int64_t>(2 * steps_, 4096);
    watch_ = {};
  }

 private:
  std::int64_t steps_ = 4;
  Stopwatch watch_;
};

/// Takes a run of one process to `step`, or until it stops, and reports its progress as `activity`.
inline void advance_with_progress(Run& run, Strategy& strategy, std::int64_t step,
                                  const std::string& activity) {
  const LongTask task(activity, step);
  for (BatchSize batch; run.step() < step && !run.stopped_after(); batch.adapt(Ranks::alone())) {
    run.advance(std::min(batch.steps(), step - run.step()));
    strategy.wait();
    task.reached(run.step());
  }
}

}  // namespace lockstep
