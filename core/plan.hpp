// A plan is the interface between a workload, which says what is computed, and a strategy, which says how
// that work is submitted to the processor.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include <lockstep/core/buffer.hpp>
#include <lockstep/core/kernel.hpp>

struct CUstream_st;

namespace lockstep {

class CapturedNode;

namespace cuda {
class SolverHandle;
struct CapturedGraph;
}  // namespace cuda

/// Copies the operation's one read range to its one write range.
struct Copy {};

/// Orders everything before it in the segment ahead of everything after it.
struct Barrier {};

/// Work that Lockstep cannot look into, such as a cuBLAS product. Two calls count as the same work only if
/// they share their `Body`, so keep a call and use it again.
struct Call {
  /// What a capture has shown of it.
  struct Contents {
    std::vector<std::string> kernels;
    std::int64_t copies = 0;  ///< and fills
  };

  struct Body {
    std::function<void(CUstream_st*)> enqueue;  ///< queues the work on this cudaStream_t, and on no other
    std::function<void()> host;                 ///< does it on the CPU; may be empty
    bool capturable = true;                     ///< false if `enqueue` waits or allocates
    /// The same work with a handle that the strategy has leased. It is for Lockstep's own workloads.
    std::function<void(const cuda::SolverHandle&, CUstream_st*)> with_handle{};
    double cost = 0;  ///< in any unit; of independent calls, the costliest may be submitted first
    std::optional<Contents> contents{};
    std::string why_not_capturable{};
    std::string variation{};  ///< how what it queues changes from step to step, if it is known to
  };

  explicit Call(Body work) : body(std::make_shared<const Body>(std::move(work))) {}
  std::shared_ptr<const Body> body;
};

/// A kernel, a copy or a fill that another program's code has queued, as a capture has shown it.
struct Captured {
  std::shared_ptr<const CapturedNode> node;
};

/// The ranges are all that a strategy knows of an operation: they give the graph its edges and keep the
/// buffers alive. `reads` may be read at any index, as by a stencil, so they must not overlap `writes`.
/// An operation that updates each element in place lists the range under `writes` alone.
struct Op {
  std::string name;
  std::variant<Kernel, Copy, Barrier, Call, Captured> what;
  std::vector<Range> reads{};
  std::vector<Range> writes{};

  /// Whether the two would make the same graph node.
  [[nodiscard]] bool same_work(const Op& other) const;
};

/// For each operation, the earlier ones that it waits for, in rising order.
using Edges = std::vector<std::vector<int>>;

/// Operations that a strategy may turn into one graph: a right-hand side, say. It cannot change, so its
/// edges and its keys are found once, and copies are cheap.
class Segment {
 public:
  /// Whether the strategies that use a graph for each segment make one of this segment.
  enum class Launch { plain, graphed };
  static constexpr std::size_t graph_lanes = 8;

  /// Throws `InputError` for an operation whose ranges break the rules of `Op`.
  Segment(std::string name, std::vector<Op> ops, Launch launch = Launch::plain);
  /// With these edges, in place of those that the ranges would give. `source` is the graph that the
  /// operations were read from, if it can serve as the segment's own.
  Segment(std::string name, std::vector<Op> ops, Edges edges,
          std::shared_ptr<const cuda::CapturedGraph> source = nullptr);

  [[nodiscard]] const std::string& name() const { return data_->name; }
  [[nodiscard]] const std::vector<Op>& ops() const { return data_->ops; }
  [[nodiscard]] const Edges& edges() const { return data_->edges; }
  /// Those edges, plus more that leave at most `graph_lanes` operations side by side. By default the driver
  /// has that many hardware queues to a GPU. A wider graph takes several times as long to launch, and its
  /// run time is erratic.
  [[nodiscard]] const Edges& narrow_edges() const { return data_->narrow_edges; }
  [[nodiscard]] bool graphed() const { return data_->launch == Launch::graphed; }
  [[nodiscard]] bool has_explicit_edges() const { return data_->has_explicit_edges; }
  [[nodiscard]] const cuda::CapturedGraph* source() const { return data_->source.get(); }

  /// A step that the host's calls cut into several graphs needs an executable for each, and names them apart.
  /// All other segments have an empty slot, and so share one.
  [[nodiscard]] std::string_view slot() const { return has_explicit_edges() ? name() : std::string_view(); }

  /// The same segment, with a replacement for each operation.
  [[nodiscard]] Segment with_ops(std::vector<Op> ops) const;

  /// The operations that are calls, in order.
  [[nodiscard]] const std::vector<const Op*>& calls() const { return data_->calls; }
  /// The first call that cannot be part of a graph, or null.
  [[nodiscard]] const Op* uncapturable() const { return data_->uncapturable; }

  /// The same kernels and calls with the same edges: one graph becomes the other by patching nodes.
  [[nodiscard]] bool same_form(const Segment& other) const {
    return data_ == other.data_ || data_->form == other.data_->form;
  }
  /// The same form, on the same ranges.
  [[nodiscard]] bool same_buffers(const Segment& other) const {
    return data_ == other.data_ || (data_->buffers == other.data_->buffers && same_form(other));
  }
  /// The same buffers, with the same arguments.
  bool operator==(const Segment& other) const {
    return data_ == other.data_ || (data_->arguments == other.data_->arguments && same_buffers(other));
  }

 private:
  /// Bytes to compare. The hash comes first, so that keys that differ are told apart at once.
  struct Key {
    std::size_t hash = 0;
    std::string bytes;
    bool operator==(const Key&) const = default;
  };
  struct Data {
    std::string name;
    std::vector<Op> ops;
    Launch launch = Launch::plain;
    Edges edges{}, narrow_edges{};
    bool has_explicit_edges = false;
    std::shared_ptr<const cuda::CapturedGraph> source{};
    std::vector<const Op*> calls{};
    const Op* uncapturable = nullptr;
    Key form{}, buffers{}, arguments{};
  };

  /// Finds the calls and the keys.
  static std::shared_ptr<const Data> indexed(Data given);

  std::shared_ptr<const Data> data_;
};

/// One step or iteration.
using Plan = std::vector<Segment>;

/// All the operations of `plans` as one segment.
Segment merge(std::span<const Plan> plans);
/// One segment with explicit edges, in which all of a part waits for all of the parts that `between` names.
Segment compose(std::string name, std::span<const Segment> parts, const Edges& between);

/// Pass i runs `cycle[i % cycle.size()]`. A cycle of two serves a step that alternates between two buffers.
struct Loop {
  std::vector<Plan> cycle;
  std::int64_t max_passes = 0;
  /// An `std::int32_t` that is tested before each cycle. The loop ends when it is 0.
  std::optional<Range> keep_going{};
};

}  // namespace lockstep
