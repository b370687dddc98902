#include <lockstep/fusion/host_tiles.hpp>
#include <lockstep/strategies/fusing_strategy.hpp>

namespace lockstep {

// Only operations with footprints are known to be safe on several threads, and only those are rehearsed.
const StrategyFactory make_cpu_tiled = [](const Target& target,
                                          const StrategyOptions& options) -> std::unique_ptr<Strategy> {
  return std::make_unique<FusingStrategy>(
      target, options,
      FusingStrategy::Launchers{make_cpu(target, options), make_cpu_parallel(target, options)},
      [threads = target.processor.units](const Segment& step) {
        return fusion::program_for_cpu(step, threads);
      });
};

}  // namespace lockstep
