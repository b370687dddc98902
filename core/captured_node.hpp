// A node of a graph that another program's code has queued. capture/ has the three kinds.
#pragma once

#include <span>

#include <lockstep/core/error.hpp>
#include <lockstep/core/plan.hpp>

struct CUgraph_st;
struct CUgraphExec_st;
struct CUgraphNode_st;

namespace lockstep {

/// The work may well run in a graph, but Lockstep cannot read it or launch its nodes again.
class UnreadableCapture : public NotSupported {
 public:
  using NotSupported::NotSupported;
};

using AddressTest = std::function<bool(std::uintptr_t word)>;

class CapturedNode {
 public:
  virtual ~CapturedNode() = default;

  virtual void launch(CUstream_st* stream) const = 0;
  virtual CUgraphNode_st* add_to(CUgraph_st* graph, std::span<CUgraphNode_st* const> after) const = 0;
  /// Gives its arguments to a node of the same form in an executable.
  virtual void patch(CUgraphExec_st* exec, CUgraphNode_st* node) const = 0;
  /// The words of its arguments through which it may reach memory, of those that the test accepts.
  [[nodiscard]] virtual std::vector<std::uintptr_t> addresses(const AddressTest& /*is_address*/) const {
    return {};
  }
  bool operator==(const CapturedNode& other) const {
    return form == other.form && arguments == other.arguments;
  }

  bool is_kernel = false;
  bool starts_early = false;   ///< by programmatic dependent launch, while the operation ahead still runs
  bool is_transient = false;   ///< its arguments never come again, so a graph that is kept for them is wasted
  std::string form;            ///< the bytes that a patch cannot change
  std::string_view arguments;  ///< those that it can
};

/// The node of `op`, or null if it is not a captured one.
inline const CapturedNode* captured_node(const Op& op) {
  const auto* captured = std::get_if<Captured>(&op.what);
  return captured != nullptr ? captured->node.get() : nullptr;
}

inline bool is_transient(const Segment& segment) {
  const CapturedNode* node = segment.ops().size() == 1 ? captured_node(segment.ops()[0]) : nullptr;
  return node != nullptr && node->is_transient;
}

inline bool is_kernel(const Op& op) {
  return std::holds_alternative<Kernel>(op.what) ||
         (captured_node(op) != nullptr && captured_node(op)->is_kernel);
}

}  // namespace lockstep
