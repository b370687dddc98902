#include <lockstep/core/cuda/nvtx.hpp>
#include <lockstep/strategies/loops/conditional.hpp>
#include <lockstep/strategies/loops/until_graph.hpp>

namespace lockstep::cuda {

UntilGraph::UntilGraph(std::vector<Plan> cycle, StopCondition stop, Counters& counters)
    : cycle_(std::move(cycle)), stop_(std::move(stop)), progress_(Place::device, 1), graph_(empty_graph()) {
  {
    const NvtxRange range("graph build");
    steer_ = {{}, progress_.data(), stop_.value.data(), stop_.test, 0, static_cast<int>(cycle_.size())};
    for (int i = 0; i < steer_.count; ++i) steer_.conditions[i] = new_condition(graph_.get());
    entry_ = add_node(graph_.get(), steer(max_passes_), {});
    Conditional loop(graph_.get(), {entry_}, steer_.conditions[0], Conditional::Runs::repeatedly);
    loop.fill(merge({cycle_.data(), 1}), steer(0));
    cudaGraphNode_t previous = loop.last_node;
    for (int i = 1; i < steer_.count; ++i) {
      Conditional pass(loop.body, {previous}, steer_.conditions[i], Conditional::Runs::once);
      pass.fill(merge({&cycle_[i], 1}), steer(0));
      previous = pass.node;
    }
    ++counters.graphs_built;
  }
  exec_ = instantiate_loop(graph_.get(), counters);
}

Op UntilGraph::steer(std::int64_t max_passes) const {
  SteerUntil functor = steer_;
  functor.max_passes = max_passes;
  return {"steer", tile_kernel(functor, {})};
}

LoopOutcome UntilGraph::run(std::int64_t max_passes, const Stream& stream, Counters& counters) {
  if (max_passes != max_passes_) patch_node(exec_.get(), entry_, steer(max_passes), counters);
  max_passes_ = max_passes;
  LOCKSTEP_CUDA_CHECK(cudaGraphLaunch(exec_.get(), stream.get()));
  ++counters.graph_launches;
  stream.synchronize();
  SteerUntil::Progress progress{};
  stream.read(progress_.range(), std::as_writable_bytes(std::span(&progress, 1)));
  counters.host_waits += 2;
  return {progress.passes, progress.stopped != 0};
}

}  // namespace lockstep::cuda
