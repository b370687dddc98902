#include <lockstep/strategies/device_strategy.hpp>
#include <lockstep/strategies/factories.hpp>

namespace lockstep {
namespace {

/// Programmatic dependent launch: a kernel is scheduled while the one ahead runs, and waits on the device.
class StreamPdl final : public DeviceStrategy {
 public:
  using DeviceStrategy::DeviceStrategy;

  [[nodiscard]] std::optional<std::string> refusal(const Plan& plan) const override {
    const Op* other = nullptr;
    for (const Segment& segment : plan) {
      for (const Op& op : segment.ops()) {
        if (cuda::waits_on_device(op)) return DeviceStrategy::refusal(plan);
        if (other == nullptr && !std::holds_alternative<Copy>(op.what) &&
            !std::holds_alternative<Barrier>(op.what))
          other = &op;
      }
    }
    if (other == nullptr) return std::nullopt;
    return "it does not apply, since no kernel waits on the device for the one ahead: '" + other->name +
           "' " +
           (std::holds_alternative<Kernel>(other->what)
                ? "was not compiled for compute capability 9.0 or later"
                : "is not a kernel of Lockstep's");
  }

 private:
  void queue(const Plan& plan) override {
    for (const Segment& segment : plan) submit_plain(segment, cuda::Ordering::dependent);
  }
};

}  // namespace

std::unique_ptr<Strategy> make_stream_pdl(const Target& target, const StrategyOptions& options) {
  return std::make_unique<StreamPdl>(target, options);
}

}  // namespace lockstep
