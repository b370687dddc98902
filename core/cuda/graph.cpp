#include <algorithm>

#include <lockstep/core/captured_node.hpp>
#include <lockstep/core/cuda/capture.hpp>
#include <lockstep/core/cuda/compat.hpp>
#include <lockstep/core/cuda/graph.hpp>
#include <lockstep/core/cuda/launch.hpp>
#include <lockstep/core/cuda/nvtx.hpp>
#include <lockstep/core/error.hpp>

namespace lockstep::cuda {
namespace {

/// CUDA may accept an update that changes a kernel's cluster size, and keep the old size. So a segment with
/// such a kernel, or a captured one, is updated only to the same form.
bool may_have_launch_attributes(const Segment& segment) {
  return segment.has_explicit_edges() || std::ranges::any_of(segment.ops(), [](const Op& op) {
           const auto* kernel = std::get_if<Kernel>(&op.what);
           return kernel != nullptr && (kernel->shape.cluster > 1 || kernel->shape.cooperative);
         });
}

/// The x, y and z of each kernel's cluster, if the graph has calls: only the graph shows what they launch.
std::vector<unsigned> clusters_if_it_has_calls(const Graph& graph) {
  std::vector<unsigned> sizes;
  if (graph.segment().calls().empty()) return sizes;
  for_each_leaf(nodes_of(graph.get()), [&](cudaGraphNode_t node, NodeType type) {
    if (type != cudaGraphNodeTypeKernel) return;
    cudaKernelNodeAttrValue value{};
    LOCKSTEP_CUDA_CHECK(cudaGraphKernelNodeGetAttribute(node, cudaLaunchAttributeClusterDimension, &value));
    sizes.insert(sizes.end(), {value.clusterDim.x, value.clusterDim.y, value.clusterDim.z});
  });
  return sizes;
}

}  // namespace

std::optional<std::string> capture_refusal(const Segment& segment) {
  const Op* op = segment.uncapturable();
  if (op == nullptr) return std::nullopt;
  const std::string& why = std::get<Call>(op->what).body->why_not_capturable;
  return "operation '" + op->name + "' cannot be captured into a graph" + (why.empty() ? "" : ": " + why);
}

std::optional<std::string> replay_refusal(const Segment& segment) {
  for (const Op* op : segment.calls()) {
    const std::string& variation = std::get<Call>(op->what).body->variation;
    if (!variation.empty()) return variation;
  }
  return capture_refusal(segment);
}

void require_capturable(const Segment& segment) {
  if (const auto reason = capture_refusal(segment)) throw NotSupported(*reason);
}

Graph::Graph(Segment segment, Counters& counters, GraphBuild build, Width width)
    : segment_(std::move(segment)), width_(width) {
  const NvtxRange range("graph build");
  require_capturable(segment_);
  ++counters.graphs_built;
  if (segment_.source() != nullptr) return;
  if (build == GraphBuild::capture) {
    own_.graph = capture(segment_, edges(), own_.nodes);
  } else {
    own_.graph = empty_graph();
    own_.nodes = add_nodes(get(), segment_, edges());
    for (int op = 1; op < std::ssize(own_.nodes); ++op) {
      const CapturedNode* node = captured_node(segment_.ops()[op]);
      if (node != nullptr && node->starts_early && edges()[op] == std::vector{op - 1} &&
          is_kernel(segment_.ops()[op - 1]))
        LOCKSTEP_CUDA_CHECK(compat::make_edge_programmatic(get(), own_.nodes[op - 1], own_.nodes[op]));
    }
  }
}

void Graph::make_edges_programmatic() {
  const std::vector<Op>& ops = segment_.ops();
  for (std::size_t op = 0; op < own_.nodes.size(); ++op) {
    const std::vector<int>& ahead = edges()[op];
    if (!waits_on_device(ops[op]) ||
        !std::ranges::all_of(ahead, [&](int earlier) { return waits_on_device(ops[earlier]); }))
      continue;
    for (const int earlier : ahead)
      LOCKSTEP_CUDA_CHECK(compat::make_edge_programmatic(get(), own_.nodes[earlier], own_.nodes[op]));
  }
}

GraphExec::GraphExec(const Graph& graph, Counters& counters)
    : segment_(graph.segment()), exec_(instantiate(graph.get(), counters, segment_.has_explicit_edges())) {}

void GraphExec::patch(const Graph& source, const Segment& segment, Counters& counters) {
  if (!(segment == segment_)) {
    patch_nodes(exec_.get(), source.nodes(), segment_, segment, counters);
    ++counters.updates_accepted;
  }
  segment_ = segment;
}

bool GraphExec::try_update(const Graph& graph) {
  const NvtxRange range("update");
  cudaGraphExecUpdateResultInfo info{};
  const cudaError_t status = cudaGraphExecUpdate(exec_.get(), graph.get(), &info);
  if (status == cudaErrorGraphExecUpdateFailure) {
    discard(status);
    return false;
  }
  if (status != cudaSuccess) fail(status, "cudaGraphExecUpdate", __FILE__, __LINE__);
  segment_ = graph.segment();
  return true;
}

void GraphExec::launch(const Stream& stream, Counters& counters) const {
  LOCKSTEP_CUDA_CHECK(cudaGraphLaunch(exec_.get(), stream.get()));
  ++counters.graph_launches;
}

UpdatableExec::UpdatableExec(const Graph& graph, Counters& counters)
    : GraphExec(graph, counters), clusters_(clusters_if_it_has_calls(graph)) {}

bool UpdatableExec::update(const Graph& graph, Counters& counters) {
  std::vector<unsigned> clusters = clusters_if_it_has_calls(graph);
  const bool keeps_attributes =
      clusters == clusters_ &&
      (!(may_have_launch_attributes(segment()) || may_have_launch_attributes(graph.segment())) ||
       segment().same_form(graph.segment()));
  if (keeps_attributes && try_update(graph)) {
    ++counters.updates_accepted;
    return true;
  }
  ++counters.updates_refused;
  GraphExec::operator=({graph, counters});
  clusters_ = std::move(clusters);
  return false;
}

}  // namespace lockstep::cuda
