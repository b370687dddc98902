#pragma once

#include <lockstep/core/cuda/nodes.hpp>

namespace lockstep::cuda {

/// Builds the segment's graph by stream capture, on a stream of its own, so nothing runs. `nodes` gets the
/// last node of each operation. A call that breaks the capture is refused by name, with `NotSupported`.
OwnedGraph capture(const Segment& segment, const Edges& edges, Nodes& nodes);

}  // namespace lockstep::cuda
