// Operations as the nodes of a CUDA graph.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include <lockstep/core/counters.hpp>
#include <lockstep/core/cuda/check.hpp>
#include <lockstep/core/plan.hpp>

namespace lockstep::cuda {

using Nodes = std::vector<cudaGraphNode_t>;
/// Nothing for a type that only the driver knows, such as a batch of memory operations.
using NodeType = std::optional<cudaGraphNodeType>;
using OwnedGraph = Owned<cudaGraph_t, cudaGraphDestroy>;
using OwnedExec = Owned<cudaGraphExec_t, cudaGraphExecDestroy>;

/// The graph of a capture, and the node of each operation that was read from it.
struct CapturedGraph {
  OwnedGraph graph;
  Nodes nodes;
};

OwnedGraph empty_graph();
Nodes nodes_of(cudaGraph_t graph);
/// Visits the nodes, with the nodes of each child graph in its place.
void for_each_leaf(const Nodes& nodes, const std::function<void(cudaGraphNode_t, NodeType)>& visit);
/// With `node_priorities`, kernels keep those of the streams that they were captured from.
OwnedExec instantiate(cudaGraph_t graph, Counters& counters, bool node_priorities = false);

/// A call is captured into a child graph.
cudaGraphNode_t add_node(cudaGraph_t graph, const Op& op, const Nodes& after);
/// Adds a node for each operation, with these edges.
Nodes add_nodes(cudaGraph_t graph, const Segment& segment, const Edges& edges);

/// Gives a node of an executable the arguments of `op`. Launches that are queued keep the old ones.
void patch_node(cudaGraphExec_t exec, cudaGraphNode_t node, const Op& op, Counters& counters);
/// Patches the nodes whose operations differ between two segments of the same form.
void patch_nodes(cudaGraphExec_t exec, const Nodes& nodes, const Segment& from, const Segment& to,
                 Counters& counters);

}  // namespace lockstep::cuda
