
#include <fmt/format.h>

#include <lockstep/core/captured_node.hpp>
#include <lockstep/core/support/host.hpp>
#include <lockstep/verify/audit/stepper.hpp>

namespace lockstep::audit {
namespace {

/// Operations of one name become "NAME #1", "NAME #2" and so on.
Segment with_unique_names(const Segment& segment) {
  std::map<std::string, int> totals;
  for (const Op& op : segment.ops()) ++totals[op.name];
  if (totals.size() == segment.ops().size()) return segment;
  std::vector<Op> ops = segment.ops();
  std::map<std::string, int> seen;
  for (Op& op : ops) {
    if (totals[op.name] > 1) op.name += fmt::format(" #{}", ++seen[op.name]);
  }
  return segment.with_ops(std::move(ops));
}

}  // namespace

std::vector<Range> pieces_of(const Range& range) {
  const std::size_t pair = 2 * range.buffer->element_bytes();
  const std::size_t size = ((std::size_t{1} << 21U) / pair + 1) * pair;
  std::vector<Range> pieces;
  for (std::size_t at = 0; at < range.bytes; at += size)
    pieces.push_back({range.buffer, range.offset + at, std::min(size, range.bytes - at)});
  return pieces;
}

std::unique_ptr<Run> Stepper::run_steps() {
  auto run = subject_.workload.start(*this);
  for (const RunArray& array : run->arrays()) {
    memory_.add({array.range, array.name});
    if (array.is_exact) exact_arrays_.insert(array.name);
  }
  run->advance(subject_.steps);
  wait();
  return run;
}

void Stepper::queue(const Plan& plan) {
  const Segment all = with_unique_names(merge({&plan, 1}));
  memory_.add_buffers_of(all);
  run_plan(all);
  ++plans_;
}

void Stepper::run_plan(const Segment& plan) {
  for (const Op& op : plan.ops()) run_op(op);
}

void Stepper::run_op(const Op& op) {
  if (const CapturedNode* node = captured_node(op); node != nullptr && node->starts_early) wait();
  ForwardingStrategy::queue({Segment(op.name, {op})});
}

Contents Stepper::contents_of(const Regions& regions) {
  constexpr double many_bytes = 1e9;
  double bytes = 0;
  for (const Region* region : regions) bytes += static_cast<double>(region->range.bytes);
  if (bytes > many_bytes) require_free(Place::host, 2 * bytes, "an audit of this case");
  Contents contents;
  for (const Region* region : regions) contents.push_back(read<std::byte>(region->range));
  return contents;
}

void Stepper::put_back(const Regions& regions, const Contents& contents) {
  for (std::size_t i = 0; i < regions.size(); ++i) write(contents[i], regions[i]->range);
}

}  // namespace lockstep::audit
