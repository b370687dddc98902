// What each part of using a graph costs on this GPU.
#pragma once

#include <optional>

#include <lockstep/core/plan.hpp>

namespace lockstep {

/// Medians, in seconds.
struct GraphCosts {
  double plain = 0;  ///< to run the segment by plain launches
  double build = 0;
  double instantiate = 0;  ///< with what the first launch costs beyond a replay
  double update = 0;       ///< in which every node's arguments change
  double replay = 0;

  /// The number of replays to break even on the cost of making the graph. None if a replay is no faster.
  [[nodiscard]] std::optional<std::int64_t> break_even() const;
};

struct MeasuredGraph {
  std::string form;
  int nodes = 0;
  GraphCosts costs;
};

/// `other` has the form of `segment`, on other buffers. It needs a GPU.
GraphCosts measure_graph_costs(const Segment& segment, const Segment& other);

}  // namespace lockstep
