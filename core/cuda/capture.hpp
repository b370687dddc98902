#pragma once

#include <lockstep/core/cuda/nodes.hpp>

namespace lockstep::cuda {

struct EndedCapture {
  OwnedGraph graph;
  cudaError_t status;
};

/// Ends the capture on `stream`, also one that has become invalid. It clears CUDA's last error.
EndedCapture end_capture(cudaStream_t stream);
/// Captures what `enqueue` queues on `stream`. The capture is ended even if `enqueue` throws.
EndedCapture capture_stream(cudaStream_t stream, const std::function<void()>& enqueue);

/// Builds the segment's graph by stream capture, on a stream of its own, so nothing runs. `nodes` gets the
/// last node of each operation. A call that breaks the capture is refused by name, with `NotSupported`.
OwnedGraph capture(const Segment& segment, const Edges& edges, Nodes& nodes);

}  // namespace lockstep::cuda
