#pragma once

#include <cmath>
#include <map>

#include <lockstep/core/workload.hpp>

namespace lockstep {

/// The totals over a stretch of steps.
struct Sample {
  std::int64_t steps = 0;
  double seconds = 0;         ///< until the last step was complete
  double submit_seconds = 0;  ///< until the host had queued it
  double device_seconds = 0;  ///< by the processor's own clock
  Counters counters{};
  double call_seconds = 0;  ///< see `Strategy::seconds_in_calls`

  [[nodiscard]] double step_seconds() const { return seconds / static_cast<double>(steps); }
};

/// A workload under a strategy, set up and warm, ready to be timed.
class Trial {
 public:
  static constexpr double sample_seconds = 2e-3;  ///< some hundred times the cost of a wait
  static constexpr std::int64_t first_steps = 2;  ///< on a GPU: once each way between two buffers

  /// With a `placement`, its buffers lie at random addresses, for which that is the seed.
  Trial(const Workload& workload, const StrategyKind& kind, std::optional<std::uint64_t> placement = {});

  /// Finds by trial how many steps make a sample: at least `fewest` if the case has them, and enough that the
  /// wait at the end does not count. A solve that stops by itself sooner is timed whole. It gives up once a
  /// step takes `hopeless_seconds`.
  std::int64_t steps_of_a_sample(std::int64_t fewest, bool cold, double hopeless_seconds = HUGE_VAL);

  /// Times `steps` steps from the initial state, or fewer if the run stops by itself.
  Sample measure(std::int64_t steps) { return measure_in_batches(steps, steps); }
  /// Likewise, but it waits and reports its progress after each `batch` of steps.
  Sample measure_in_batches(std::int64_t steps, std::int64_t batch);
  /// Likewise, but each step is timed alone, after the last-level cache has been overwritten.
  Sample measure_cold(std::int64_t steps);
  /// A run must not take more steps than this: the case does not define what follows.
  [[nodiscard]] std::int64_t most_steps() const { return most_steps_; }

  /// Of the last call of `measure`.
  [[nodiscard]] const Sample& last_sample() const { return last_sample_; }
  [[nodiscard]] Run& run() const { return *run_; }
  /// Up to the end of the first steps, which build the graphs and load the kernels.
  [[nodiscard]] double setup_seconds() const { return setup_seconds_; }
  /// Of those steps alone.
  [[nodiscard]] double first_steps_seconds() const { return first_steps_seconds_; }
  /// Excludes what runs share, if another run allocated that.
  [[nodiscard]] std::size_t memory_bytes() const { return memory_bytes_; }

 private:
  void add_steps(std::int64_t steps, Sample& sample);

  std::int64_t most_steps_;
  std::unique_ptr<Buffer> cache_filler_;
  std::unique_ptr<Strategy> strategy_;
  std::unique_ptr<Run> run_;
  double setup_seconds_ = 0, first_steps_seconds_ = 0;
  std::size_t memory_bytes_ = 0;
  Sample last_sample_;
};

/// The seconds that each operation takes in one step, by name, when `plain` launches and times them one at a
/// time. Each includes the cost of a launch. It takes the first few of `steps` steps several times, or of a
/// user's solver all of them at least once, and gives the medians.
std::map<std::string, double> time_operations(const Workload& workload, const StrategyKind& plain,
                                              std::int64_t steps);

}  // namespace lockstep
