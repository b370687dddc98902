#include <algorithm>

#include <lockstep/capture/launch_operations.hpp>
#include <lockstep/capture/user_stream.hpp>

namespace lockstep::capture {
namespace {

Segment capture_call(const UserStream& stream, const Op& op, UserCode use) {
  const Call::Body& body = *std::get<Call>(op.what).body;
  if (!body.capturable || !body.enqueue)
    throw NotSupported(body.why_not_capturable.empty() ? "it is not meant for a graph"
                                                       : body.why_not_capturable);
  const auto enqueue = [&] { body.enqueue(stream.get().get()); };
  return use == UserCode::split ? stream.capture_as_on_a_stream(op.name, enqueue)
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

Plan annotated(Plan plan, const Recording& recording) {
  auto known = recording.calls.begin();
  for (Segment& segment : plan) {
    if (segment.calls().empty()) continue;
    std::vector<Op> ops = segment.ops();
    for (Op& op : ops) {
      const auto* call = std::get_if<Call>(&op.what);
      if (call == nullptr || known == recording.calls.end()) continue;
      Call::Body body = *call->body;
      body.contents = known->contents;
      body.capturable = body.capturable && known->why_not_capturable.empty();
      body.why_not_capturable = known->why_not_capturable;
      if (known++->changes && recording.has_host_state())
        body.variation =
            "a replay would freeze a launch operation that varies: " + recording.repetition.variation;
      op.what = Call(std::move(body));
    }
    segment = segment.with_ops(std::move(ops));
  }
  return plan;
}

Plan with_captured_nodes(const Plan& plan, UserCode use) {
  const bool replays = use == UserCode::relaunched;
  if (replays &&
      std::all_of(plan.begin(), plan.end(), [](const Segment& one) { return one.calls().empty(); }))
    throw NotSupported("the workload has no launch code of a user's to bypass");
  const UserStream stream;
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

}  // namespace lockstep::capture
