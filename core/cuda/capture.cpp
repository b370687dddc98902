#include <lockstep/core/cuda/capture.hpp>
#include <lockstep/core/cuda/compat.hpp>
#include <lockstep/core/cuda/launch.hpp>
#include <lockstep/core/cuda/stream.hpp>
#include <lockstep/core/error.hpp>

namespace lockstep::cuda {
namespace {

void require_valid_capture(cudaStream_t stream, const Op& op) {
  cudaStreamCaptureStatus status{};
  discard(cudaStreamIsCapturing(stream, &status));
  if (status == cudaStreamCaptureStatusActive) return;
  static_cast<void>(cudaGetLastError());
  throw NotSupported("operation '" + op.name +
                     "' broke the capture of a graph: it waits or allocates; move that out of the "
                     "operation, or use a strategy without graphs");
}

/// Returns the node that later operations wait for.
cudaGraphNode_t add_to_capture(cudaStream_t stream, const Op& op, Nodes after) {
  LOCKSTEP_CUDA_CHECK(compat::set_capture_tails(stream, after.data(), after.size()));
  Counters uncounted;  // nothing is launched
  try {
    launch(op, stream, uncounted);
  } catch (const std::exception&) {
    require_valid_capture(stream, op);
    throw;
  }
  require_valid_capture(stream, op);

  cudaGraph_t graph = nullptr;
  const cudaGraphNode_t* tails = nullptr;
  std::size_t count = 0;
  LOCKSTEP_CUDA_CHECK(compat::capture_info(stream, &graph, &tails, &count));
  if (count == 1 && Nodes(tails, tails + 1) != after) return *tails;
  cudaGraphNode_t join = nullptr;  // for a barrier, or a call that ends in no node or in several
  LOCKSTEP_CUDA_CHECK(cudaGraphAddEmptyNode(&join, graph, tails, count));
  return join;
}

}  // namespace

EndedCapture end_capture(cudaStream_t stream) {
  cudaGraph_t graph = nullptr;
  const cudaError_t status = cudaStreamEndCapture(stream, &graph);
  discard(status);
  return {OwnedGraph(graph), status};
}

EndedCapture capture_stream(cudaStream_t stream, const std::function<void()>& enqueue) {
  // Thread-local mode, so that allocations and waits on other threads do not invalidate the capture.
  LOCKSTEP_CUDA_CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
  try {
    enqueue();
  } catch (...) {
    end_capture(stream);
    throw;
  }
  return end_capture(stream);
}

OwnedGraph capture(const Segment& segment, const Edges& edges, Nodes& nodes) {
  const Stream stream;
  nodes.clear();
  EndedCapture ended = capture_stream(stream.get(), [&] {
    for (const Op& op : segment.ops()) {
      Nodes after;
      for (const int earlier : edges[nodes.size()]) after.push_back(nodes[earlier]);
      nodes.push_back(add_to_capture(stream.get(), op, std::move(after)));
    }
  });
  if (ended.status != cudaSuccess) fail(ended.status, "cudaStreamEndCapture", __FILE__, __LINE__);
  return std::move(ended.graph);
}

}  // namespace lockstep::cuda
