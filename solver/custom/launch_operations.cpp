#include <algorithm>

#include <lockstep/core/captured_node.hpp>
#include <lockstep/core/cuda/foreign_stream.hpp>
#include <lockstep/core/error.hpp>
#include <lockstep/solver/custom/launch_operations.hpp>

namespace lockstep::custom {
namespace {

std::optional<Segment> capture_call(const ForeignStream& stream, const Op& op, bool must_capture) try {
  const Call::Body& body = *std::get<Call>(op.what).body;
  if (!body.capturable || !body.enqueue) throw NotSupported("it is not meant for a graph");
  return stream.capture(op.name, [&] { body.enqueue(stream.get().get()); });
} catch (const NotSupported& reason) {
  if (!must_capture) return std::nullopt;
  throw NotSupported("operation '" + op.name + "' cannot be captured: " + reason.what());
}

/// The nodes take the call's ranges, which keep its arrays alive and in the checkpoints.
Segment nodes_of_call(const Op& call, const Segment& captured) {
  std::vector<Op> nodes = captured.ops();
  for (Op& node : nodes) node = {call.name + ": " + node.name, node.what, call.reads, call.writes};
  return {call.name, std::move(nodes), captured.edges()};
}

}  // namespace

CallContents contents_of_calls(const Plan& plan) {
  const ForeignStream stream;
  CallContents contents;
  for (const Segment& segment : plan) {
    for (const Op* op : segment.calls()) {
      const std::optional<Segment> captured = capture_call(stream, *op, false);
      contents.push_back(captured ? std::optional(contents_of(*captured)) : std::nullopt);
    }
  }
  return contents;
}

Plan with_contents(const Plan& plan, const CallContents& contents) {
  Plan known;
  auto next = contents.begin();
  for (const Segment& segment : plan) {
    std::vector<Op> ops = segment.ops();
    for (Op& op : ops) {
      const auto* call = std::get_if<Call>(&op.what);
      if (call == nullptr || next == contents.end()) continue;
      Call::Body body = *call->body;
      body.contents = *next++;
      op.what = Call(std::move(body));
    }
    known.emplace_back(segment.name(), std::move(ops),
                       segment.graphed() ? Segment::Launch::graphed : Segment::Launch::plain);
  }
  return known;
}

Plan with_captured_nodes(const Plan& plan, bool must_capture) {
  if (must_capture &&
      std::all_of(plan.begin(), plan.end(), [](const Segment& one) { return one.calls().empty(); }))
    throw NotSupported("the workload has no launch code of a user's to bypass");
  const ForeignStream stream;
  Plan expanded = plan;
  for (Segment& segment : expanded) {
    if (segment.calls().empty()) continue;
    std::vector<Segment> parts;
    for (const Op& op : segment.ops()) {
      const std::optional<Segment> captured =
          std::holds_alternative<Call>(op.what) ? capture_call(stream, op, must_capture) : std::nullopt;
      parts.push_back(captured ? nodes_of_call(op, *captured) : Segment(op.name, {op}));
    }
    segment = compose(segment.name(), parts, segment.edges());
  }
  return expanded;
}

}  // namespace lockstep::custom
