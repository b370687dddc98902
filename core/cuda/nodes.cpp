#include <lockstep/core/captured_node.hpp>
#include <lockstep/core/cuda/capture.hpp>
#include <lockstep/core/cuda/launch.hpp>
#include <lockstep/core/cuda/nodes.hpp>
#include <lockstep/core/cuda/nvtx.hpp>

namespace lockstep::cuda {
namespace {

/// Calls `use` with the parameters of the kernel's node. CUDA takes a copy of the arguments.
template <class Use>
void with_params(const Kernel& kernel, Use use) {
  allow_shared_memory(kernel);
  const Shape& shape = kernel.shape;
  void* args = const_cast<std::byte*>(kernel.args.data());
  use(cudaKernelNodeParams{const_cast<void*>(kernel.device), dim3(shape.blocks), dim3(shape.threads),
                           shape.shared_bytes, &args, nullptr});
}

cudaGraphNode_t add_kernel(cudaGraph_t graph, const Kernel& kernel, const Nodes& after) {
  cudaGraphNode_t node = nullptr;
  with_params(kernel, [&](const cudaKernelNodeParams& params) {
    LOCKSTEP_CUDA_CHECK(cudaGraphAddKernelNode(&node, graph, after.data(), after.size(), &params));
  });
  if (kernel.shape.cluster > 1) {
    cudaKernelNodeAttrValue cluster{};
    cluster.clusterDim = {kernel.shape.cluster, 1, 1};
    LOCKSTEP_CUDA_CHECK(cudaGraphKernelNodeSetAttribute(node, cudaLaunchAttributeClusterDimension, &cluster));
  }
  if (kernel.shape.cooperative) {
    cudaKernelNodeAttrValue value{};
    value.cooperative = 1;
    LOCKSTEP_CUDA_CHECK(cudaGraphKernelNodeSetAttribute(node, cudaLaunchAttributeCooperative, &value));
  }
  return node;
}

}  // namespace

OwnedGraph empty_graph() {
  cudaGraph_t graph = nullptr;
  LOCKSTEP_CUDA_CHECK(cudaGraphCreate(&graph, 0));
  return OwnedGraph(graph);
}

Nodes nodes_of(cudaGraph_t graph) {
  std::size_t count = 0;
  LOCKSTEP_CUDA_CHECK(cudaGraphGetNodes(graph, nullptr, &count));
  Nodes nodes(count);
  if (count > 0) LOCKSTEP_CUDA_CHECK(cudaGraphGetNodes(graph, nodes.data(), &count));
  return nodes;
}

void for_each_leaf(const Nodes& nodes, const std::function<void(cudaGraphNode_t, NodeType)>& visit) {
  for (cudaGraphNode_t node : nodes) {
    cudaGraphNodeType type{};
    if (const cudaError_t status = cudaGraphNodeGetType(node, &type); status != cudaSuccess) {
      discard(status);
      visit(node, std::nullopt);
    } else if (type == cudaGraphNodeTypeGraph) {
      cudaGraph_t child = nullptr;
      LOCKSTEP_CUDA_CHECK(cudaGraphChildGraphNodeGetGraph(node, &child));
      for_each_leaf(nodes_of(child), visit);
    } else {
      visit(node, type);
    }
  }
}

OwnedExec instantiate(cudaGraph_t graph, Counters& counters, bool node_priorities) {
  const NvtxRange range("instantiate");
  cudaGraphExec_t exec = nullptr;
  LOCKSTEP_CUDA_CHECK(cudaGraphInstantiateWithFlags(
      &exec, graph, node_priorities ? cudaGraphInstantiateFlagUseNodePriority : 0));
  ++counters.instantiations;
  return OwnedExec(exec);
}

cudaGraphNode_t add_node(cudaGraph_t graph, const Op& op, const Nodes& after) {
  if (const auto* kernel = std::get_if<Kernel>(&op.what)) return add_kernel(graph, *kernel, after);
  if (const CapturedNode* captured = captured_node(op)) return captured->add_to(graph, after);
  cudaGraphNode_t node = nullptr;
  if (std::holds_alternative<Copy>(op.what)) {
    LOCKSTEP_CUDA_CHECK(cudaGraphAddMemcpyNode1D(&node, graph, after.data(), after.size(),
                                                 op.writes[0].data(), op.reads[0].data(), op.reads[0].bytes,
                                                 cudaMemcpyDeviceToDevice));
  } else if (std::holds_alternative<Call>(op.what)) {
    Nodes unused;
    const OwnedGraph child = capture(Segment(op.name, {op}), Edges(1), unused);
    LOCKSTEP_CUDA_CHECK(cudaGraphAddChildGraphNode(&node, graph, after.data(), after.size(), child.get()));
  } else {
    LOCKSTEP_CUDA_CHECK(cudaGraphAddEmptyNode(&node, graph, after.data(), after.size()));
  }
  return node;
}

Nodes add_nodes(cudaGraph_t graph, const Segment& segment, const Edges& edges) {
  Nodes nodes;
  Nodes after;
  for (const Op& op : segment.ops()) {
    after.clear();
    for (const int earlier : edges[nodes.size()]) after.push_back(nodes[earlier]);
    nodes.push_back(add_node(graph, op, after));
  }
  return nodes;
}

void patch_node(cudaGraphExec_t exec, cudaGraphNode_t node, const Op& op, Counters& counters) {
  if (const auto* kernel = std::get_if<Kernel>(&op.what)) {
    with_params(*kernel, [&](const cudaKernelNodeParams& params) {
      LOCKSTEP_CUDA_CHECK(cudaGraphExecKernelNodeSetParams(exec, node, &params));
    });
  } else if (const CapturedNode* captured = captured_node(op)) {
    captured->patch(exec, node);
  } else {  // within one form, calls and barriers cannot differ
    LOCKSTEP_CUDA_CHECK(cudaGraphExecMemcpyNodeSetParams1D(
        exec, node, op.writes[0].data(), op.reads[0].data(), op.reads[0].bytes, cudaMemcpyDeviceToDevice));
  }
  ++counters.nodes_patched;
}

void patch_nodes(cudaGraphExec_t exec, const Nodes& nodes, const Segment& from, const Segment& to,
                 Counters& counters) {
  const NvtxRange range("update");
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    if (!from.ops()[i].same_work(to.ops()[i])) patch_node(exec, nodes[i], to.ops()[i], counters);
  }
}

}  // namespace lockstep::cuda
