#include <lockstep/strategies/device_strategy.hpp>
#include <lockstep/strategies/factories.hpp>

namespace lockstep {

/// Plain launches on one stream.
std::unique_ptr<Strategy> make_stream(const Target& target, const StrategyOptions& options) {
  return std::make_unique<DeviceStrategy>(target, options);
}

}  // namespace lockstep
