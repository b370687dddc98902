#pragma once

#include <lockstep/core/cuda/nodes.hpp>
#include <lockstep/core/cuda/stream.hpp>
#include <lockstep/core/strategy.hpp>
#include <lockstep/strategies/loops/steer.hpp>

namespace lockstep::cuda {

/// A loop with a stop condition as one executable. The device tests the condition after every pass.
class UntilGraph {
 public:
  static constexpr std::size_t longest_cycle = SteerUntil::most_conditions;

  /// Throws `NotSupported`, naming the operation, for what a WHILE node cannot hold.
  UntilGraph(std::vector<Plan> cycle, StopCondition stop, Counters& counters);

  [[nodiscard]] bool runs(const std::vector<Plan>& cycle, const StopCondition& stop) const {
    return cycle == cycle_ && stop == stop_;
  }
  /// It waits.
  LoopOutcome run(std::int64_t max_passes, const Stream& stream, Counters& counters);

 private:
  [[nodiscard]] Op steer(std::int64_t max_passes) const;

  std::vector<Plan> cycle_;
  StopCondition stop_;
  Array<SteerUntil::Progress> progress_;
  SteerUntil steer_{};
  std::int64_t max_passes_ = 1;
  cudaGraphNode_t entry_ = nullptr;
  OwnedGraph graph_;  ///< kept, since patching refers to its nodes
  OwnedExec exec_;
};

}  // namespace lockstep::cuda
