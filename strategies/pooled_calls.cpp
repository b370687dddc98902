// `blocking`, `threaded` and `submit-join`. They differ in one line, since dispatch.hpp holds their logic.
#include <lockstep/core/cuda/device.hpp>
#include <lockstep/core/cuda/launch.hpp>
#include <lockstep/core/cuda/pools.hpp>
#include <lockstep/core/support/stopwatch.hpp>
#include <lockstep/strategies/device_strategy.hpp>
#include <lockstep/strategies/dispatch.hpp>
#include <lockstep/strategies/factories.hpp>

namespace lockstep {
namespace {

using cuda::DevicePools;
using Jobs = std::vector<Job<DevicePools>>;

/// A plan is complete when `submit` returns.
class PooledCalls final : public DeviceStrategy {
 public:
  PooledCalls(const Target& target, const StrategyOptions& options,
              std::function<void(DevicePools&, const Jobs&)> dispatch)
      : DeviceStrategy(target, options),
        dispatch_(std::move(dispatch)),
        pools_(cuda::device_pools(options.handles)) {}

  [[nodiscard]] double seconds_in_calls() const override { return seconds_in_calls_; }

  [[nodiscard]] std::optional<std::string> refusal(const Plan& plan) const override {
    for (const Segment& segment : plan) {
      for (std::size_t i = 0; i < segment.ops().size(); ++i) {
        const Op& op = segment.ops()[i];
        if (!std::holds_alternative<Call>(op.what) || !segment.edges()[i].empty())
          return "operation '" + op.name + "' is not an independent call";
      }
    }
    return first_refused_call(
        plan, [](const Call::Body& call) { return call.enqueue || call.with_handle; },
        "has no code for a GPU");
  }

 private:
  void queue(const Plan& plan) override {
    for (const Segment& segment : plan) {
      const Jobs jobs = jobs_of(segment);
      dispatch_(*pools_, jobs);
      counters_.calls += std::ssize(jobs);
      counters_.host_waits += std::ssize(jobs);
    }
  }

  Jobs jobs_of(const Segment& segment) {
    Jobs jobs;
    for (const Op& op : segment.ops()) {
      const Call::Body& body = *std::get<Call>(op.what).body;
      jobs.push_back({op.name, body.cost, body.with_handle != nullptr,
                      [this, &op, &body](const DevicePools::Lease& lease) {
                        const Stopwatch watch;
                        Counters uncounted;
                        body.with_handle ? body.with_handle(*lease.handle(), lease.stream().get())
                                         : cuda::launch(op, lease.stream().get(), uncounted);
                        seconds_in_calls_ += watch.seconds();
                      }});
    }
    return jobs;
  }

  std::function<void(DevicePools&, const Jobs&)> dispatch_;
  std::shared_ptr<DevicePools> pools_;
  std::atomic<double> seconds_in_calls_ = 0;
};

}  // namespace

const StrategyFactory make_blocking = [](const Target& target,
                                         const StrategyOptions& options) -> std::unique_ptr<Strategy> {
  return std::make_unique<PooledCalls>(target, options, run_blocking<DevicePools>);
};
const StrategyFactory make_submit_join = [](const Target& target,
                                            const StrategyOptions& options) -> std::unique_ptr<Strategy> {
  return std::make_unique<PooledCalls>(target, options, run_submit_join<DevicePools>);
};

const StrategyFactory make_threaded = [](const Target& target,
                                         const StrategyOptions& options) -> std::unique_ptr<Strategy> {
  constexpr int threads = 8;
  return std::make_unique<PooledCalls>(
      target, options, [device = current_device_index()](DevicePools& pools, const Jobs& jobs) {
        run_threaded(pools, jobs, threads, [=] { LOCKSTEP_CUDA_CHECK(cudaSetDevice(device)); });
      });
};

}  // namespace lockstep
