#include <lockstep/core/support/parallel.hpp>
#include <lockstep/strategies/factories.hpp>
#include <lockstep/strategies/host_strategy.hpp>

namespace lockstep {
namespace {

/// Spreads the tiles of each kernel over threads. Tiles are independent, so the count changes no bit.
class CpuParallel final : public HostStrategy {
 public:
  using HostStrategy::HostStrategy;

 private:
  void run_kernel(const Kernel& kernel) override {
    parallel_for(kernel.shape.tiles(), target().processor.units, [&](std::int64_t tile, int /*thread*/) {
      kernel.host(kernel.args.data(), kernel.shape, static_cast<std::uint32_t>(tile));
    });
  }
};

}  // namespace

const StrategyFactory make_cpu_parallel = construct<CpuParallel>;

}  // namespace lockstep
