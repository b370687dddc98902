#include <lockstep/core/cuda/capture.hpp>
#include <lockstep/core/cuda/compat.hpp>
#include <lockstep/core/cuda/launch.hpp>
#include <lockstep/core/cuda/stream.hpp>
#include <lockstep/core/error.hpp>

namespace lockstep::cuda {
namespace {

/// A stream capture in progress. It is ended even if it has become invalid, as CUDA requires.
class Capture {
 public:
  // Thread-local mode, so that allocations and waits on other threads do not invalidate the capture.
  Capture() { LOCKSTEP_CUDA_CHECK(cudaStreamBeginCapture(stream_.get(), cudaStreamCaptureModeThreadLocal)); }
  ~Capture() {
    cudaGraph_t graph = nullptr;
    if (!ended_) discard(cudaStreamEndCapture(stream_.get(), &graph));
    const OwnedGraph dropped(graph);
  }
  Capture(const Capture&) = delete;
  Capture& operator=(const Capture&) = delete;

  /// Returns the node that later operations wait for.
  cudaGraphNode_t add(const Op& op, Nodes after) {
    LOCKSTEP_CUDA_CHECK(compat::set_capture_tails(stream_.get(), after.data(), after.size()));
    Counters uncounted;  // nothing is launched
    try {
      launch(op, stream_.get(), uncounted);
    } catch (const std::exception&) {
      require_valid(op);
      throw;
    }
    require_valid(op);
    cudaGraph_t graph = nullptr;
    const cudaGraphNode_t* tails = nullptr;
    std::size_t count = 0;
    LOCKSTEP_CUDA_CHECK(compat::capture_info(stream_.get(), &graph, &tails, &count));
    if (count == 1 && Nodes(tails, tails + 1) != after) return *tails;
    cudaGraphNode_t join = nullptr;  // for a barrier, or a call that ends in no node or in several
    LOCKSTEP_CUDA_CHECK(cudaGraphAddEmptyNode(&join, graph, tails, count));
    return join;
  }

  OwnedGraph end() {
    ended_ = true;
    cudaGraph_t graph = nullptr;
    LOCKSTEP_CUDA_CHECK(cudaStreamEndCapture(stream_.get(), &graph));
    return OwnedGraph(graph);
  }

 private:
  void require_valid(const Op& op) const {
    cudaStreamCaptureStatus status{};
    discard(cudaStreamIsCapturing(stream_.get(), &status));
    if (status == cudaStreamCaptureStatusActive) return;
    static_cast<void>(cudaGetLastError());
    throw NotSupported("operation '" + op.name +
                       "' broke the capture of a graph: it waits or allocates; move that out of the "
                       "operation, or use a strategy without graphs");
  }

  Stream stream_;
  bool ended_ = false;
};

}  // namespace

OwnedGraph capture(const Segment& segment, const Edges& edges, Nodes& nodes) {
  Capture capture;
  nodes.clear();
  for (const Op& op : segment.ops()) {
    Nodes after;
    for (const int earlier : edges[nodes.size()]) after.push_back(nodes[earlier]);
    nodes.push_back(capture.add(op, std::move(after)));
  }
  return capture.end();
}

}  // namespace lockstep::cuda
