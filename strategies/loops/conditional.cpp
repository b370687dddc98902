#include <algorithm>
#include <array>

#include <lockstep/core/cuda/compat.hpp>
#include <lockstep/core/cuda/graph.hpp>
#include <lockstep/core/cuda/nvtx.hpp>
#include <lockstep/core/error.hpp>
#include <lockstep/strategies/loops/conditional.hpp>

namespace lockstep::cuda {
namespace {

/// A body may not hold host, event or allocation nodes, which a call can bring in.
bool allowed_in_body(cudaGraphNode_t node) {
  static constexpr std::array types{cudaGraphNodeTypeKernel, cudaGraphNodeTypeMemcpy, cudaGraphNodeTypeMemset,
                                    cudaGraphNodeTypeEmpty};
  bool allowed = true;
  for_each_leaf({node}, [&](cudaGraphNode_t /*leaf*/, NodeType type) {
    if (!type || std::ranges::count(types, *type) == 0) allowed = false;
  });
  return allowed;
}

}  // namespace

#if LOCKSTEP_CONDITIONAL_NODES
ConditionHandle new_condition(cudaGraph_t graph) {
  cudaGraphConditionalHandle handle = 0;
  LOCKSTEP_CUDA_CHECK(cudaGraphConditionalHandleCreate(&handle, graph, 0, 0));
  return handle;
}

Conditional::Conditional(cudaGraph_t graph, const Nodes& after, ConditionHandle condition, Runs runs) {
  cudaGraphNodeParams params{};
  params.type = cudaGraphNodeTypeConditional;
  params.conditional.handle = condition;
  params.conditional.type = runs == Runs::once ? cudaGraphCondTypeIf : cudaGraphCondTypeWhile;
  params.conditional.size = 1;
  LOCKSTEP_CUDA_CHECK(compat::add_node(&node, graph, after.data(), after.size(), &params));
  body = params.conditional.phGraph_out[0];
}
#else
ConditionHandle new_condition(cudaGraph_t /*graph*/) { throw NotSupported("a WHILE node needs CUDA 12.4"); }
Conditional::Conditional(cudaGraph_t graph, const Nodes& /*after*/, ConditionHandle /*condition*/,
                         Runs /*runs*/) {
  new_condition(graph);
}
#endif

void Conditional::fill(const Segment& segment, const Op& last) {
  require_capturable(segment);
  nodes = add_nodes(body, segment, segment.edges());  // the device launches these, at any width
  Nodes ends = nodes;                                 // those that nothing waits for
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    if (!allowed_in_body(nodes[i])) {
      throw NotSupported("operation '" + segment.ops()[i].name +
                         "' makes a host, event or allocation node, which a WHILE node cannot hold");
    }
    for (const int earlier : segment.edges()[i]) ends[earlier] = nullptr;
  }
  std::erase(ends, nullptr);
  last_node = add_node(body, last, ends);
}

OwnedExec instantiate_loop(cudaGraph_t graph, Counters& counters) {
  const NvtxRange range("instantiate");
  cudaGraphExec_t exec = nullptr;
  const cudaError_t status =
      cudaGraphInstantiateWithFlags(&exec, graph, cudaGraphInstantiateFlagUseNodePriority);
  discard(status);
  if (status == cudaErrorInvalidValue || status == cudaErrorNotSupported)
    throw NotSupported(
        "CUDA refuses the step inside a WHILE node, which cannot hold a kernel that launches kernels, or a "
        "copy to or from a CUDA array");
  if (status != cudaSuccess) fail(status, "cudaGraphInstantiateWithFlags", __FILE__, __LINE__);
  ++counters.instantiations;
  return OwnedExec(exec);
}

}  // namespace lockstep::cuda
