
#include <lockstep/capture/driver_reads.hpp>
#include <lockstep/capture/nodes.hpp>
#include <lockstep/capture/user_stream.hpp>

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

Launch read_node(const FlatNode& flat, KernelTable& kernels) {
  if (flat.type == CU_GRAPH_NODE_TYPE_KERNEL) return kernels.read_kernel(flat.node, flat.starts_early);
  if (flat.type == CU_GRAPH_NODE_TYPE_MEMCPY) return read_copy(flat.node);
  if (flat.type == CU_GRAPH_NODE_TYPE_MEMSET) return read_fill(flat.node);
  if (flat.type == CU_GRAPH_NODE_TYPE_MEM_ALLOC || flat.type == CU_GRAPH_NODE_TYPE_MEM_FREE)
    throw NotSupported(
        "it has an allocation node, from cudaMallocAsync or cudaFreeAsync; allocate once, before the "
        "loop. cuBLAS makes these too, unless cublasSetWorkspace follows every cublasSetStream");
  throw UnreadableCapture(complaint_about(flat.type));
}

}  // namespace

Segment read_graph(std::string name, cuda::OwnedGraph graph, KernelTable& kernels) {
  std::vector<Op> ops;
  Edges edges;
  cuda::Nodes nodes;
  bool has_children = false;  // whose nodes cannot be patched
  for (FlatNode& flat : flatten(graph.get())) {
    ops.push_back(kernels.bind(read_node(flat, kernels)));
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
