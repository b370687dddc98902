#include <algorithm>

#include <lockstep/capture/nodes.hpp>
#include <lockstep/capture/user_stream.hpp>
#include <lockstep/core/cuda/driver.hpp>

namespace lockstep::capture {
namespace {

struct Dependencies {
  cuda::Nodes nodes;
  bool is_programmatic = false;  ///< the first of them
};

Dependencies dependencies_of([[maybe_unused]] cudaGraphNode_t node) {
  Dependencies found;
#if LOCKSTEP_READS_CAPTURES
  // The query fails unless the data of the edges is asked for too.
  std::size_t count = 0;
  LOCKSTEP_DRIVER_CALL(cuGraphNodeGetDependencies_v2, node, nullptr, nullptr, &count);
  if (count == 0) return found;
  found.nodes.resize(count);
  std::vector<CUgraphEdgeData> data(count);
  LOCKSTEP_DRIVER_CALL(cuGraphNodeGetDependencies_v2, node, found.nodes.data(), data.data(), &count);
  found.is_programmatic = data[0].type == CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC &&
                          data[0].from_port == CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC;
#endif
  return found;
}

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

class Flattener {
 public:
  using Ends = std::vector<int>;  ///< the operations that are complete when some node is

  explicit Flattener(KernelTable& kernels) : kernels_(kernels) {}

  /// The graph's first nodes wait for `before`.
  Ends add_graph(cudaGraph_t graph, const Ends& before) {
    Ends all = before;
    for (cudaGraphNode_t node : cuda::nodes_of(graph)) {
      const Ends ends = add(node, before);
      all.insert(all.end(), ends.begin(), ends.end());
    }
    return all;
  }

  std::vector<Op> ops;
  Edges edges;
  cuda::Nodes nodes;
  bool has_children = false;

 private:
  Ends add(cudaGraphNode_t node, const Ends& before) {
    if (const auto known = ends_.find(node); known != ends_.end()) return known->second;
    const Dependencies dependencies = dependencies_of(node);
    Ends after = dependencies.nodes.empty() ? before : Ends();
    for (cudaGraphNode_t earlier : dependencies.nodes) {
      const Ends ends = add(earlier, before);
      after.insert(after.end(), ends.begin(), ends.end());
    }
    std::sort(after.begin(), after.end());
    after.erase(std::unique(after.begin(), after.end()), after.end());

    CUgraphNodeType type{};
    LOCKSTEP_DRIVER_CALL(cuGraphNodeGetType, node, &type);
    if (type == CU_GRAPH_NODE_TYPE_EMPTY) return ends_[node] = after;
    if (type == CU_GRAPH_NODE_TYPE_GRAPH) {
      has_children = true;
      cudaGraph_t child = nullptr;
      LOCKSTEP_CUDA_CHECK(cudaGraphChildGraphNodeGetGraph(node, &child));
      return ends_[node] = add_graph(child, after);
    }
    const int index = static_cast<int>(ops.size());
    // On a stream, a kernel can overlap only the one just ahead. Any other edge is safe as a full one.
    ops.push_back(kernels_.bind(read(node, type, dependencies.is_programmatic && after == Ends{index - 1})));
    edges.push_back(std::move(after));
    nodes.push_back(node);
    return ends_[node] = Ends{index};
  }

  Launch read(cudaGraphNode_t node, CUgraphNodeType type, bool is_dependent) {
    if (type == CU_GRAPH_NODE_TYPE_KERNEL) return kernels_.read_kernel(node, is_dependent);
    if (type == CU_GRAPH_NODE_TYPE_MEMCPY) return read_copy(node);
    if (type == CU_GRAPH_NODE_TYPE_MEMSET) return read_fill(node);
    if (type == CU_GRAPH_NODE_TYPE_MEM_ALLOC || type == CU_GRAPH_NODE_TYPE_MEM_FREE)
      throw NotSupported(
          "it has an allocation node, from cudaMallocAsync or cudaFreeAsync; allocate once, before the "
          "loop. cuBLAS makes these too, unless cublasSetWorkspace follows every cublasSetStream");
    throw UnreadableCapture(complaint_about(type));
  }

  KernelTable& kernels_;
  std::unordered_map<cudaGraphNode_t, Ends> ends_;
};

}  // namespace

Segment read_graph(std::string name, cuda::OwnedGraph graph, KernelTable& kernels) {
  Flattener flat(kernels);
  flat.add_graph(graph.get(), {});
  // A node of a child graph cannot be patched.
  return {std::move(name), std::move(flat.ops), std::move(flat.edges),
          flat.has_children ? nullptr
                            : std::make_shared<cuda::CapturedGraph>(
                                  cuda::CapturedGraph{std::move(graph), std::move(flat.nodes)})};
}

}  // namespace lockstep::capture
