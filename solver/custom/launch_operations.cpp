#include <algorithm>

#include <lockstep/core/cuda/foreign_stream.hpp>
#include <lockstep/solver/custom/launch_operations.hpp>

namespace lockstep::custom {
namespace {

Segment capture_call(const ForeignStream& stream, const Op& op, ForeignCode use) {
  const Call::Body& body = *std::get<Call>(op.what).body;
  if (!body.capturable || !body.enqueue)
    throw NotSupported(body.why_not_capturable.empty() ? "it is not meant for a graph"
                                                       : body.why_not_capturable);
  const auto enqueue = [&] { body.enqueue(stream.get().get()); };
  return use == ForeignCode::itemized ? stream.capture_as_on_a_stream(op.name, enqueue)
                                      : stream.capture(op.name, enqueue);
}

/// The nodes take the call's ranges, which keep its arrays alive and in the checkpoints.
Segment nodes_of_call(const Op& call, const Segment& captured) {
  std::vector<Op> nodes = captured.ops();
  for (Op& node : nodes) node = {call.name + ": " + node.name, node.what, call.reads, call.writes};
  return captured.with_ops(std::move(nodes));
}

}  // namespace

Segment with_nodes_of_calls(const Segment& segment,
                            const std::function<std::optional<Segment>(const Op&)>& capture) {
  if (segment.calls().empty()) return segment;
  std::vector<Segment> parts;
  for (const Op& op : segment.ops()) {
    const std::optional<Segment> captured =
        std::holds_alternative<Call>(op.what) ? capture(op) : std::nullopt;
    parts.push_back(captured ? nodes_of_call(op, *captured) : Segment(op.name, {op}));
  }
  return compose(segment.name(), parts, segment.edges());
}

Plan with_captured_nodes(const Plan& plan, ForeignCode use) {
  const bool replays = use == ForeignCode::relaunched;
  if (replays &&
      std::all_of(plan.begin(), plan.end(), [](const Segment& one) { return one.calls().empty(); }))
    throw NotSupported("the workload has no launch code of a user's to bypass");
  const ForeignStream stream;
  const auto capture = [&](const Op& op) -> std::optional<Segment> {
    const std::string& variation = std::get<Call>(op.what).body->variation;
    if (replays && !variation.empty()) throw NotSupported(variation);
    try {
      return capture_call(stream, op, use);
    } catch (const NotSupported& reason) {
      if (!replays) return std::nullopt;
      throw NotSupported("operation '" + op.name + "' cannot be captured into a graph: " + reason.what());
    }
  };
  Plan expanded = plan;
  for (Segment& segment : expanded) segment = with_nodes_of_calls(segment, capture);
  return expanded;
}

}  // namespace lockstep::custom
