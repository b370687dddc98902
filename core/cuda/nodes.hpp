// Operations as the nodes of a CUDA graph.
#pragma once

#include <vector>

#include <lockstep/core/counters.hpp>
#include <lockstep/core/cuda/check.hpp>
#include <lockstep/core/plan.hpp>

namespace lockstep::cuda {

using Nodes = std::vector<cudaGraphNode_t>;
using OwnedGraph = Owned<cudaGraph_t, cudaGraphDestroy>;
using OwnedExec = Owned<cudaGraphExec_t, cudaGraphExecDestroy>;

/// The graph of a capture, and the node of each operation that was read from it.
struct CapturedGraph {
  OwnedGraph graph;
  Nodes nodes;
};

OwnedGraph empty_graph();
Nodes nodes_of(cudaGraph_t graph);
/// Appends x, y and z of each kernel's cluster, in child graphs too. They are 0 for a kernel without one.
void append_cluster_sizes(cudaGraph_t graph, std::vector<unsigned>& sizes);
OwnedExec instantiate(cudaGraph_t graph, Counters& counters);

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
