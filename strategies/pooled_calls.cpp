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
  PooledCalls(const Target& target, std::function<void(DevicePools&, const Jobs&)> dispatch)
      : DeviceStrategy(target), dispatch_(std::move(dispatch)), pools_(cuda::device_pools(target.handles)) {}

  [[nodiscard]] double seconds_in_calls() const override { return seconds_in_calls_; }

  void submit(const Plan& plan) override {
    std::vector<Jobs> rounds;
    for (const Segment& segment : plan) rounds.push_back(jobs_of(segment));
    for (const Jobs& jobs : rounds) {
      dispatch_(*pools_, jobs);
      counters_.calls += std::ssize(jobs);
      counters_.host_waits += std::ssize(jobs);
    }
  }

 private:
  Jobs jobs_of(const Segment& segment) {
    Jobs jobs;
    for (const Op& op : segment.ops()) {
      const auto* call = std::get_if<Call>(&op.what);
      if (call == nullptr || !segment.edges()[jobs.size()].empty())
        throw NotSupported("operation '" + op.name + "' is not an independent call");
      const Call::Body& body = *call->body;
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

std::unique_ptr<Strategy> make_blocking(const Target& target) {
  return std::make_unique<PooledCalls>(target, run_blocking<DevicePools>);
}
std::unique_ptr<Strategy> make_submit_join(const Target& target) {
  return std::make_unique<PooledCalls>(target, run_submit_join<DevicePools>);
}

std::unique_ptr<Strategy> make_threaded(const Target& target) {
  constexpr int threads = 8;
  return std::make_unique<PooledCalls>(
      target, [device = current_device_index()](DevicePools& pools, const Jobs& jobs) {
        run_threaded(pools, jobs, threads, [=] { LOCKSTEP_CUDA_CHECK(cudaSetDevice(device)); });
      });
}

}  // namespace lockstep
