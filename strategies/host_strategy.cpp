#include <algorithm>

#include <lockstep/core/captured_node.hpp>
#include <lockstep/strategies/factories.hpp>
#include <lockstep/strategies/host_strategy.hpp>

namespace lockstep {

std::optional<std::string> HostStrategy::refusal(const Plan& plan) const {
  for (const Segment& segment : plan) {
    if (std::any_of(segment.ops().begin(), segment.ops().end(), captured_node))
      return "segment '" + segment.name() + "' was captured for a GPU";
  }
  return first_refused_call(
      plan, [](const Call::Body& call) { return call.host != nullptr; }, "has no code for a CPU");
}

void HostStrategy::queue(const Plan& plan) {
  for (const Segment& segment : plan) run_segment(segment);
}

void HostStrategy::read(const Range& from, std::span<std::byte> to) {
  require_same_size(from, to.size());
  wait();
  std::copy_n(from.data(), from.bytes, to.data());
}

void HostStrategy::write(std::span<const std::byte> from, const Range& to) {
  require_same_size(to, from.size());
  wait();
  std::copy(from.begin(), from.end(), to.data());
}

void HostStrategy::run_segment(const Segment& segment) {
  for (const Op& op : segment.ops()) run_op(op);
}

void HostStrategy::run_kernel(const Kernel& kernel) {
  for (std::uint32_t tile = 0; tile < kernel.shape.tiles(); ++tile) {
    kernel.host(kernel.args.data(), kernel.shape, tile);
  }
}

void HostStrategy::run_op(const Op& op) {
  if (const auto* kernel = std::get_if<Kernel>(&op.what)) {
    run_kernel(*kernel);
    ++counters_.kernel_launches;
  } else if (std::holds_alternative<Copy>(op.what)) {
    std::copy_n(op.reads[0].data(), op.reads[0].bytes, op.writes[0].data());
    ++counters_.copies;
  } else if (const auto* call = std::get_if<Call>(&op.what)) {
    call->body->host();
    ++counters_.calls;
  }
}

/// The plan in order, on one thread: the reference for every comparison.
const StrategyFactory make_cpu = construct<HostStrategy>;

}  // namespace lockstep
