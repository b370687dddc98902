#include <lockstep/core/cuda/device.hpp>
#include <lockstep/core/cuda/stream.hpp>
#include <lockstep/fusion/gpu_code.hpp>
#include <lockstep/strategies/fusing_strategy.hpp>

namespace lockstep {

const StrategyFactory make_fused_jit = [](const Target& target,
                                          const StrategyOptions& options) -> std::unique_ptr<Strategy> {
  const Device device = current_device();
  const fusion::Gpu gpu{device.compute_capability, target.processor.shared_bytes, device.name};
  auto strategy = std::make_unique<FusingStrategy>(
      target, options,
      FusingStrategy::Launchers{make_stream(target, options), make_stream(target, options),
                                make_graph_batch(target, options), make_graph_while(target, options),
                                make_captured_fusion(target, options)},
      [gpu](const Segment& step) { return fusion::program_for_gpu(step, gpu); });
  strategy->use_stream(cuda::new_stream(cudaStreamNonBlocking));
  return strategy;
};

}  // namespace lockstep
