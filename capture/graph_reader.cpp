#include <atomic>

#include <lockstep/capture/driver_reads.hpp>
#include <lockstep/capture/nodes.hpp>
#include <lockstep/capture/user_stream.hpp>
#include <lockstep/core/cuda/driver.hpp>

namespace lockstep::capture {
namespace {

const char* complaint_about(CUgraphNodeType type) {
  switch (type) {
    case CU_GRAPH_NODE_TYPE_HOST:
      return "it has a host node, from cudaLaunchHostFunc; do that work in a kernel, or outside the step";
    case CU_GRAPH_NODE_TYPE_EVENT_RECORD:
    case CU_GRAPH_NODE_TYPE_WAIT_EVENT:
      return "it has a node for an external event; use events only to fork and join streams within the step";
    default:
      return "it has a node that is no kernel, copy or memset, such as a conditional one; take it out of the "
             "step";
  }
}

/// Any but a kernel.
Launch read_transfer(const FlatNode& flat) {
  if (flat.type == CU_GRAPH_NODE_TYPE_MEMCPY) return read_copy(flat.node);
  if (flat.type == CU_GRAPH_NODE_TYPE_MEMSET) return read_fill(flat.node);
  if (flat.type == CU_GRAPH_NODE_TYPE_MEM_ALLOC || flat.type == CU_GRAPH_NODE_TYPE_MEM_FREE)
    throw NotSupported(
        "it has an allocation node, from cudaMallocAsync or cudaFreeAsync; allocate once, before the "
        "loop. cuBLAS makes these too, unless cublasSetWorkspace follows every cublasSetStream");
  throw UnreadableCapture(complaint_about(flat.type));
}

/// CUDA refuses an update to other edges, but not one to another size of cluster, which it then ignores.
void append_form(std::string& form, CUgraphNode node) {
  CUgraphNodeType type{};
  LOCKSTEP_DRIVER_CALL(cuGraphNodeGetType, node, &type);
  if (type == CU_GRAPH_NODE_TYPE_KERNEL) {
    CUDA_KERNEL_NODE_PARAMS params{};
    CUkernelNodeAttrValue value{};
    LOCKSTEP_DRIVER_CALL(cuGraphKernelNodeGetParams, node, &params);
    LOCKSTEP_DRIVER_CALL(cuGraphKernelNodeGetAttribute, node, CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, &value);
    form += packed(params.func != nullptr ? static_cast<void*>(params.func) : params.kern);
    form += packed(value.clusterDim);
  } else if (type == CU_GRAPH_NODE_TYPE_GRAPH) {
    CUgraph child = nullptr;
    LOCKSTEP_DRIVER_CALL(cuGraphChildGraphNodeGetGraph, node, &child);
    for (CUgraphNode inner : cuda::nodes_of(child)) append_form(form, inner);
  } else if (type != CU_GRAPH_NODE_TYPE_EMPTY) {
    form += read_transfer({node, type}).form_key();
  }
}

/// It stands for all of its segment's source.
class UnreadNode final : public CapturedNode {
 public:
  explicit UnreadNode(CUgraph graph) {
    for (CUgraphNode node : cuda::nodes_of(graph)) append_form(form, node);
    is_transient = true;
    arguments = number_;
  }

  void launch(CUstream_st* /*stream*/) const override { refuse(); }
  CUgraphNode add_to(CUgraph /*graph*/, std::span<const CUgraphNode> /*after*/) const override { refuse(); }
  void patch(CUgraphExec /*exec*/, CUgraphNode /*node*/) const override { refuse(); }

 private:
  [[noreturn]] static void refuse() {
    throw NotSupported("the steps were captured as a whole, and cannot be taken apart");
  }

  static inline std::atomic<std::uint64_t> count = 0;
  std::string number_ = packed(++count);
};

}  // namespace

Segment unread_graph(const std::string& name, cuda::OwnedGraph graph) {
  std::vector<Op> ops{{name, Captured{std::make_shared<UnreadNode>(graph.get())}}};
  return {name, std::move(ops), Edges(1),
          std::make_shared<cuda::CapturedGraph>(cuda::CapturedGraph{std::move(graph)})};
}

Segment read_graph(std::string name, cuda::OwnedGraph graph, KernelTable& kernels) {
  std::vector<Op> ops;
  Edges edges;
  cuda::Nodes nodes;
  bool has_children = false;  // whose nodes cannot be patched
  for (FlatNode& flat : flatten(graph.get())) {
    ops.push_back(kernels.bind(flat.type == CU_GRAPH_NODE_TYPE_KERNEL
                                   ? kernels.read_kernel(flat.node, flat.starts_early)
                                   : read_transfer(flat)));
    edges.push_back(std::move(flat.after));
    nodes.push_back(flat.node);
    has_children = has_children || flat.holder != nullptr;
  }
  return {std::move(name), std::move(ops), std::move(edges),
          has_children ? nullptr
                       : std::make_shared<cuda::CapturedGraph>(
                             cuda::CapturedGraph{std::move(graph), std::move(nodes)})};
}

}  // namespace lockstep::capture
