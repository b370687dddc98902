#include <lockstep/fusion/host_tiles.hpp>
#include <lockstep/strategies/fusing_strategy.hpp>

namespace lockstep {

std::unique_ptr<Strategy> make_cpu_tiled(const Target& target, const StrategyOptions& options) {
  return std::make_unique<FusingStrategy>(
      target, options, FusingStrategy::Launchers{make_cpu(target, options), make_cpu(target, options)},
      [threads = target.processor.units](const Segment& step) {
        return fusion::program_for_cpu(step, threads);
      });
}

}  // namespace lockstep
