// Conditional nodes. Before CUDA 12.4 these throw `NotSupported`.
#pragma once

#include <lockstep/core/cuda/nodes.hpp>

namespace lockstep::cuda {

using ConditionHandle = unsigned long long;

/// For a node of `graph`, or of a body within it.
ConditionHandle new_condition(cudaGraph_t graph);

struct Conditional {
  enum class Runs { once, repeatedly };  ///< IF, or WHILE

  Conditional(cudaGraph_t graph, const Nodes& after, ConditionHandle condition, Runs runs);

  /// Adds the operations to the body, and then `last`, which waits for them all. Throws `NotSupported`,
  /// naming the operation, for what a body cannot hold.
  void fill(const Segment& segment, const Op& last);

  cudaGraphNode_t node = nullptr;
  cudaGraph_t body = nullptr;
  Nodes nodes{};                        ///< of the segment's operations
  cudaGraphNode_t last_node = nullptr;  ///< of `last`
};

/// Throws `NotSupported` if CUDA refuses what the bodies hold.
OwnedExec instantiate_loop(cudaGraph_t graph, Counters& counters);

}  // namespace lockstep::cuda
