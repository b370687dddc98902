#pragma once

#include <vector>

#include <lockstep/core/counters.hpp>
#include <lockstep/core/cuda/nodes.hpp>
#include <lockstep/core/cuda/stream.hpp>
#include <lockstep/core/strategy.hpp>

namespace lockstep::cuda {

/// Why the segment cannot become a graph, naming the call; nothing if it can.
std::optional<std::string> capture_refusal(const Segment& segment);
/// Throws that reason as `NotSupported`.
void require_capturable(const Segment& segment);
/// Likewise for a graph that is captured once and launched many times.
std::optional<std::string> replay_refusal(const Segment& segment);

/// A segment as a CUDA graph. Each operation is one node, except that a call that is captured in place
/// becomes as many nodes as it launches. A segment that was read from a capture keeps that graph.
class Graph {
 public:
  /// See `Segment::narrow_edges`.
  enum class Width { narrow, full };

  Graph(Segment segment, Counters& counters, GraphBuild build = GraphBuild::nodes,
        Width width = Width::narrow);

  /// Lets each kernel that waits on the device start early, if only kernels of Lockstep's are ahead of it.
  void make_edges_programmatic();

  [[nodiscard]] cudaGraph_t get() const { return built().graph.get(); }
  [[nodiscard]] const Segment& segment() const { return segment_; }
  /// The node of each operation.
  [[nodiscard]] const Nodes& nodes() const { return built().nodes; }
  [[nodiscard]] std::size_t node_count() const { return nodes_of(get()).size(); }

 private:
  [[nodiscard]] const Edges& edges() const {
    return width_ == Width::narrow ? segment_.narrow_edges() : segment_.edges();
  }
  [[nodiscard]] const CapturedGraph& built() const {
    return segment_.source() != nullptr ? *segment_.source() : own_;
  }

  Segment segment_;
  Width width_;
  CapturedGraph own_;
};

/// An executable graph. It keeps alive the buffers of the segment that it now runs.
class GraphExec {
 public:
  GraphExec(const Graph& graph, Counters& counters);

  /// Makes it run a segment of the same form from the next launch on. `source` is the graph that it was made
  /// from.
  void patch(const Graph& source, const Segment& segment, Counters& counters);
  void launch(const Stream& stream, Counters& counters) const;

  [[nodiscard]] const Segment& segment() const { return segment_; }

 protected:
  /// If CUDA refuses, the executable must be replaced.
  [[nodiscard]] bool try_update(const Graph& graph);

 private:
  Segment segment_;
  OwnedExec exec_;
};

/// An executable that can take on any other graph.
class UpdatableExec : private GraphExec {
 public:
  UpdatableExec(const Graph& graph, Counters& counters);

  /// Makes it run `graph` from the next launch on. Returns false if that took a new instantiation.
  bool update(const Graph& graph, Counters& counters);
  using GraphExec::launch;
  using GraphExec::segment;

 private:
  std::vector<unsigned> clusters_;  ///< empty for a segment without calls
};

}  // namespace lockstep::cuda
