#pragma once

#include <lockstep/capture/nodes.hpp>

namespace lockstep::capture {

/// The nodes and edges of a graph as a segment. Child graphs are flattened, and empty nodes leave only their
/// edges. Throws `NotSupported`, with a remedy, for a node that cannot be launched again by itself.
Segment read_graph(std::string name, cuda::OwnedGraph graph, KernelTable& kernels);

}  // namespace lockstep::capture
