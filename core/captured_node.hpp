// A node of a graph that another program's code has queued. core/cuda/ has the three kinds.
#pragma once

#include <span>

#include <lockstep/core/plan.hpp>

struct CUgraph_st;
struct CUgraphExec_st;
struct CUgraphNode_st;

namespace lockstep {

class CapturedNode {
 public:
  virtual ~CapturedNode() = default;

  virtual void launch(CUstream_st* stream) const = 0;
  virtual CUgraphNode_st* add_to(CUgraph_st* graph, std::span<CUgraphNode_st* const> after) const = 0;
  /// Gives its arguments to a node of the same form in an executable.
  virtual void patch(CUgraphExec_st* exec, CUgraphNode_st* node) const = 0;
  /// How each argument differs from that of a node of the same form: "argument 2 is 4, and was 3".
  [[nodiscard]] virtual std::vector<std::string> changes_since(const CapturedNode& earlier) const = 0;

  /// The same node with other bytes where `in_struct` is set. Only a kernel has such bytes.
  [[nodiscard]] virtual std::shared_ptr<const CapturedNode> with_arguments(
      const std::string& /*bytes*/) const {
    return nullptr;
  }

  bool operator==(const CapturedNode& other) const {
    return form == other.form && arguments == other.arguments;
  }

  bool is_kernel = false;
  bool starts_early = false;  ///< by programmatic dependent launch, while the operation ahead still runs
  std::string form;           ///< the bytes that a patch cannot change
  std::string arguments;      ///< those that it can
  std::span<const char> in_struct{};         ///< for the first so many of them, whether each may be padding
  std::span<const std::byte> host_source{};  ///< what a copy from page-locked memory reads
};

/// The node of `op`, or null if it is not a captured one.
inline const CapturedNode* captured_node(const Op& op) {
  const auto* captured = std::get_if<Captured>(&op.what);
  return captured != nullptr ? captured->node.get() : nullptr;
}

/// Of a segment of captured nodes.
inline Call::Contents contents_of(const Segment& captured) {
  Call::Contents contents;
  for (const Op& op : captured.ops()) {
    if (captured_node(op)->is_kernel) contents.kernels.push_back(op.name);
  }
  contents.copies = std::ssize(captured.ops()) - std::ssize(contents.kernels);
  return contents;
}

}  // namespace lockstep
