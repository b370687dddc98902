#include <lockstep/strategies/device_strategy.hpp>
#include <lockstep/strategies/factories.hpp>

namespace lockstep {
namespace {

/// Programmatic dependent launch: a kernel is scheduled while the one ahead runs, and waits on the device.
class StreamPdl final : public DeviceStrategy {
 public:
  using DeviceStrategy::DeviceStrategy;

  [[nodiscard]] std::optional<std::string> refusal(const Plan& plan) const override {
    const auto reason = DeviceStrategy::refusal(plan);
    return reason ? reason : cuda::dependent_launch_refusal(plan);
  }

 private:
  void queue(const Plan& plan) override {
    for (const Segment& segment : plan) submit_plain(segment, cuda::Ordering::dependent);
  }
};

}  // namespace

const StrategyFactory make_stream_pdl = construct<StreamPdl>;

}  // namespace lockstep
