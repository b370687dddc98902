#include <lockstep/core/cuda/capture.hpp>
#include <lockstep/core/cuda/graph.hpp>
#include <lockstep/core/cuda/nvtx.hpp>
#include <lockstep/core/error.hpp>

namespace lockstep::cuda {

std::optional<std::string> capture_refusal(const Segment& segment) {
  const Op* op = segment.uncapturable();
  if (op == nullptr) return std::nullopt;
  return "operation '" + op->name + "' cannot be captured into a graph";
}

void require_capturable(const Segment& segment) {
  if (const auto reason = capture_refusal(segment)) throw NotSupported(*reason);
}

Graph::Graph(Segment segment, Counters& counters, GraphBuild build, Width width)
    : segment_(std::move(segment)) {
  const NvtxRange range("graph build");
  require_capturable(segment_);
  const Edges& edges = width == Width::narrow ? segment_.narrow_edges() : segment_.edges();
  if (build == GraphBuild::capture) {
    graph_ = capture(segment_, edges, nodes_);
  } else {
    graph_ = empty_graph();
    nodes_ = add_nodes(get(), segment_, edges);
  }
  ++counters.graphs_built;
}

GraphExec::GraphExec(const Graph& graph, Counters& counters)
    : segment_(graph.segment()), exec_(instantiate(graph.get(), counters)) {}

void GraphExec::patch(const Graph& source, const Segment& segment, Counters& counters) {
  if (!(segment == segment_)) {
    patch_nodes(exec_.get(), source.nodes(), segment_, segment, counters);
    ++counters.updates_accepted;
  }
  segment_ = segment;
}

bool GraphExec::try_update(const Graph& graph, Counters& counters) {
  const NvtxRange range("update");
  cudaGraphExecUpdateResultInfo info{};
  const cudaError_t status = cudaGraphExecUpdate(exec_.get(), graph.get(), &info);
  if (status == cudaErrorGraphExecUpdateFailure) {
    discard(status);
    ++counters.updates_refused;
    return false;
  }
  if (status != cudaSuccess) fail(status, "cudaGraphExecUpdate", __FILE__, __LINE__);
  segment_ = graph.segment();
  ++counters.updates_accepted;
  return true;
}

void GraphExec::launch(const Stream& stream, Counters& counters) const {
  LOCKSTEP_CUDA_CHECK(cudaGraphLaunch(exec_.get(), stream.get()));
  ++counters.graph_launches;
}

}  // namespace lockstep::cuda
