#include <lockstep/bench/timing/operation_times.hpp>
#include <lockstep/bench/timing/statistics.hpp>
#include <lockstep/core/forwarding_strategy.hpp>
#include <lockstep/core/support/stopwatch.hpp>

namespace lockstep {
namespace {

class OperationTimer final : public ForwardingStrategy {
 public:
  using ForwardingStrategy::ForwardingStrategy;

  std::map<std::string, double> seconds;

 private:
  void queue(const Plan& plan) override {
    for (const Segment& segment : plan) {
      for (const Op& op : segment.ops()) {
        const Plan alone{Segment(op.name, {op})};
        seconds[op.name] += time([&] { ForwardingStrategy::queue(alone); });
      }
    }
  }
};

}  // namespace

std::map<std::string, double> time_operations(const Workload& workload, const StrategyKind& plain,
                                              std::int64_t steps) {
  constexpr std::int64_t most_steps = 16;  // enough for a kernel that takes several
  constexpr double most_seconds = 0.2;
  steps = std::min(steps, most_steps);
  OperationTimer timer(plain.make());
  const auto run = workload.start(timer);
  std::map<std::string, std::vector<double>> repetitions;
  const Stopwatch watch;
  for (int repetition = 0; repetition < 3 || (repetition < 50 && watch.seconds() < most_seconds);
       ++repetition) {
    run->restart();
    timer.seconds.clear();
    run->advance(steps);
    const auto taken = static_cast<double>(std::max<std::int64_t>(run->step(), 1));
    for (const auto& [name, seconds] : timer.seconds) repetitions[name].push_back(seconds / taken);
  }
  std::map<std::string, double> medians;
  for (const auto& [name, seconds] : repetitions) medians[name] = median(seconds);
  return medians;
}

}  // namespace lockstep
