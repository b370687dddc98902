#include <lockstep/strategies/factories.hpp>
#include <lockstep/strategies/host_strategy.hpp>

namespace lockstep {

/// The plan in order, on one thread: the reference for every comparison.
std::unique_ptr<Strategy> make_cpu(const Target& target, const StrategyOptions& options) {
  return std::make_unique<HostStrategy>(target, options);
}

}  // namespace lockstep
