#pragma once

#include <lockstep/core/cuda/nodes.hpp>
#include <lockstep/core/cuda/stream.hpp>

namespace lockstep::cuda {

/// A whole loop as one executable: WHILE nodes for its unrolled cycles, for its other full cycles, and for
/// the passes left over. The cap and the arguments of its kernels can change without a new instantiation.
class LoopGraph {
 public:
  /// Throws `NotSupported`, naming the operation, for what a WHILE node cannot hold.
  LoopGraph(const Loop& loop, Counters& counters);

  /// Makes it run `loop`, if that has the same operations on the same buffers.
  [[nodiscard]] bool try_patch(const Loop& loop, Counters& counters);
  void launch(const Stream& stream, Counters& counters) const;

 private:
  struct While {
    Segment body;
    std::int64_t cycles;
    Nodes nodes{};
    cudaGraphNode_t entry = nullptr;  ///< the kernel that sets the cap
    unsigned long long handle = 0;
  };

  static std::vector<While> parts_of(const Loop& loop);
  [[nodiscard]] Op steer(const While& part, std::int64_t cycles) const;
  cudaGraphNode_t add(While& part, const Nodes& after);

  Loop loop_;
  Array<std::int64_t> cycles_left_;
  std::vector<While> parts_;
  OwnedGraph graph_;  ///< kept, since patching refers to its nodes
  OwnedExec exec_;
};

}  // namespace lockstep::cuda
