#include <exception>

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
    const std::uint32_t tiles = kernel.shape.tiles();
    std::exception_ptr failure;  // an exception must not leave a parallel region
#pragma omp parallel for schedule(dynamic) num_threads(target().processor.units) if (tiles > 1)
    for (std::uint32_t tile = 0; tile < tiles; ++tile) {
      try {
        kernel.host(kernel.args.data(), kernel.shape, tile);
      } catch (...) {
#pragma omp critical
        failure = std::current_exception();
      }
    }
    if (failure) std::rethrow_exception(failure);
  }
};

}  // namespace

const StrategyFactory make_cpu_parallel = construct<CpuParallel>;

}  // namespace lockstep
