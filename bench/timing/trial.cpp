
#include <algorithm>

#include <lockstep/bench/timing/statistics.hpp>
#include <lockstep/bench/timing/trial.hpp>
#include <lockstep/core/address_jitter.hpp>
#include <lockstep/core/batch_size.hpp>
#include <lockstep/core/cuda/device_memory.hpp>
#include <lockstep/core/forwarding_strategy.hpp>
#include <lockstep/core/support/long_task.hpp>
#include <lockstep/core/support/stopwatch.hpp>
#include <lockstep/core/workload.hpp>

namespace lockstep {

Trial::Trial(const Workload& workload, const StrategyKind& kind, std::optional<std::uint64_t> placement)
    : most_steps_(std::max(workload.describe().steps, workload.describe().verify_steps)) {
  record_for(kind, workload);
  std::optional<AddressJitter> jitter;
  if (placement) jitter.emplace(*placement);
  const Stopwatch watch;
  const std::size_t held_before = Buffer::bytes_in_use(kind.target.place);
  strategy_ = kind.make();
  run_ = workload.start(*strategy_);
  const Stopwatch first;
  if (kind.target.place == Place::device || kind.target.fuses)
    run_->advance(std::min(first_steps, most_steps_));
  strategy_->wait();
  first_steps_seconds_ = first.seconds();
  setup_seconds_ = watch.seconds();
  memory_bytes_ = Buffer::bytes_in_use(kind.target.place) - held_before;
}

void Trial::add_steps(std::int64_t steps, Sample& sample) {
  strategy_->wait();
  run_->wait_for_ranks();
  const Counters before = strategy_->counters();
  sample.call_seconds -= strategy_->seconds_in_calls();
  const Stopwatch watch;
  sample.device_seconds += strategy_->time([&] {
    run_->advance(steps);
    sample.submit_seconds += watch.seconds();
    sample.counters += strategy_->counters() - before;
  });
  run_->wait_for_ranks();
  sample.seconds += watch.seconds();
  sample.call_seconds += strategy_->seconds_in_calls();
  sample.steps = std::max<std::int64_t>(run_->stopped_after().value_or(sample.steps + steps), 1);
}

Sample Trial::measure_in_batches(std::int64_t steps, std::int64_t batch) {
  Sample sample;
  run_->restart();
  const std::int64_t rehearsals = strategy_->rehearsals();
  const LongTask task("timing", steps);
  for (std::int64_t done = 0; done < steps && done == sample.steps; done += batch) {
    task.reached(done);
    add_steps(std::min(batch, steps - done), sample);
  }
  return strategy_->rehearsals() == rehearsals ? last_sample_ = sample : measure_in_batches(steps, batch);
}

std::int64_t Trial::steps_of_a_sample(std::int64_t fewest, bool cold, double hopeless_seconds) {
  constexpr std::int64_t cold_steps = 4;
  for (std::int64_t steps = std::min(cold ? cold_steps : fewest, most_steps_);;
       steps = std::min(4 * steps, most_steps_)) {
    Sample sample = measure(steps);
    // The first two may have built a graph.
    if (sample.seconds < 20 * sample_seconds) sample = measure(steps);
    if (sample.seconds >= sample_seconds && sample.seconds < 5 * sample_seconds) sample = measure(steps);
    if (cold || sample.steps < steps || sample.seconds >= sample_seconds || steps == most_steps_ ||
        sample.step_seconds() >= hopeless_seconds)
      return steps;
    if (4 * sample.seconds >= sample_seconds)
      return std::min(steps * (2 * sample.seconds >= sample_seconds ? 2 : 4), most_steps_);
  }
}

Sample Trial::measure_cold(std::int64_t steps) {
  const Target& target = strategy_->target();
  if (!cache_filler_)
    cache_filler_ = std::make_unique<Buffer>(target.place, 2 * target.processor.cache_bytes);
  Sample sample;
  run_->restart();
  for (std::int64_t step = 0; step < steps; ++step) {
    strategy_->wait();
    if (target.place == Place::device) {
      device_memory::fill(cache_filler_->data(), 0, cache_filler_->bytes());
    } else {
      for (std::size_t at = 0; at < cache_filler_->bytes(); at += 64)
        cache_filler_->data()[at] = {};  // memset would bypass the cache
    }
    add_steps(1, sample);
  }
  return sample;
}

std::map<std::string, double> time_operations(const Workload& workload, const StrategyKind& plain,
                                              std::int64_t steps) {
  const bool every_step = workload.describe().is_users();  // whose steps may differ in cost
  constexpr std::int64_t most_steps = 16;                  // enough for a kernel that takes several
  constexpr double most_seconds = 0.2;
  if (!every_step) steps = std::min(steps, most_steps);
  std::map<std::string, double> totals;
  Interceptor timer(plain, [&](const Plan& plan, Strategy& inner) {
    for (const Segment& segment : plan) {
      for (const Op& op : segment.ops()) {
        const Plan alone{Segment(op.name, {op})};
        totals[op.name] += inner.time([&] { inner.submit(alone); });
      }
    }
  });
  const auto run = workload.start(timer);
  std::map<std::string, std::vector<double>> repetitions;
  const Stopwatch watch;
  for (int repetition = 0;
       repetition < (every_step ? 1 : 3) || (repetition < 50 && watch.seconds() < most_seconds);
       ++repetition) {
    run->restart();
    totals.clear();
    every_step ? advance_with_progress(*run, timer, steps, "timing each operation") : run->advance(steps);
    const auto taken = static_cast<double>(std::max<std::int64_t>(run->step(), 1));
    for (const auto& [name, seconds] : totals) repetitions[name].push_back(seconds / taken);
  }
  std::map<std::string, double> medians;
  for (const auto& [name, seconds] : repetitions) medians[name] = median(seconds);
  return medians;
}

}  // namespace lockstep
