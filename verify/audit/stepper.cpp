#include <algorithm>
#include <cstring>

#include <fmt/format.h>

#include <lockstep/core/captured_node.hpp>
#include <lockstep/core/cuda/foreign_stream.hpp>
#include <lockstep/core/support/text.hpp>
#include <lockstep/verify/audit/stepper.hpp>

namespace lockstep::audit {
namespace {

/// A larger one is likely to be a pool, most of which no operation touches.
constexpr std::size_t largest_unknown_allocation = std::size_t{256} << 20U;

std::span<const std::byte> arguments_of(const Op& op) {
  if (const auto* kernel = std::get_if<Kernel>(&op.what)) return kernel->args;
  const CapturedNode* node = captured_node(op);
  return node != nullptr ? std::as_bytes(std::span(node->arguments)) : std::span<const std::byte>();
}

Blocks distinct(Blocks blocks) {
  std::ranges::sort(blocks, {}, &Block::start);
  blocks.erase(std::unique(blocks.begin(), blocks.end()), blocks.end());
  return blocks;
}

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

std::string Block::describe() const {
  if (!name.empty()) return "'" + name + "'";
  const std::string bytes = with_commas(static_cast<std::int64_t>(range.bytes));
  return is_known ? fmt::format("a buffer of {} bytes at {:#x}", bytes, start())
                  : fmt::format("the {} bytes of memory at {:#x}", bytes, start());
}

Outcome Stepper::take_steps() {
  const auto run = subject_.workload.start(*this);
  for (const RunArray& array : run->arrays()) add_block({array.range, array.name});
  run->advance(subject_.steps);
  return Outcome::of(*run);
}

void Stepper::queue(const Plan& plan) {
  const Segment all = with_unique_names(merge({&plan, 1}));
  for (const Op& op : all.ops()) {
    for (const auto* ranges : {&op.reads, &op.writes}) {
      for (const Range& range : *ranges) add_block({{range.buffer, 0, range.buffer->bytes()}});
    }
  }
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

void Stepper::add_block(const Block& block) {
  if (block.range.buffer->place() != target().place) return;
  std::uintptr_t from = block.start();
  const auto add_up_to = [&](std::uintptr_t to) {
    if (from >= to) return;
    Block& part = blocks_[from] = block;
    part.range.offset += from - block.start();
    part.range.bytes = to - from;
    part.number = blocks_.size();
  };
  for (const Block* known : blocks_between(block.start(), block.end())) {
    add_up_to(known->start());
    from = known->end();
  }
  add_up_to(block.end());
}

Blocks Stepper::all_blocks() const { return blocks_between(0, UINTPTR_MAX); }

Blocks Stepper::blocks_between(std::uintptr_t start, std::uintptr_t end) const {
  auto next = blocks_.upper_bound(start);
  if (next != blocks_.begin() && std::prev(next)->second.end() > start) --next;
  Blocks found;
  for (; next != blocks_.end() && next->first < end; ++next) found.push_back(&next->second);
  return found;
}

Blocks Stepper::blocks_of(const Op& op) {
  Blocks found;
  const auto add = [&](const Range& range) {
    const Block whole{range};
    for (const Block* block : blocks_between(whole.start(), whole.end())) found.push_back(block);
  };
  for (const auto* ranges : {&op.reads, &op.writes}) std::ranges::for_each(*ranges, add);
  const std::span<const std::byte> arguments = arguments_of(op);
  for (std::size_t at = 0; at + sizeof(std::uintptr_t) <= arguments.size(); at += sizeof(std::uintptr_t)) {
    std::uintptr_t word = 0;
    std::memcpy(&word, &arguments[at], sizeof word);
    const Blocks here = blocks_between(word, word + 1);
    found.insert(found.end(), here.begin(), here.end());
    // From one pointer into a user's allocation, a kernel may reach any part of it.
    if (captured_node(op) == nullptr || (!here.empty() && !here[0]->range.buffer->is_borrowed())) continue;
    if (const auto allocation = allocation_at(word)) {
      if (allocation->bytes <= largest_unknown_allocation) add_block({*allocation, "", false});
      add(*allocation);
    }
  }
  return distinct(std::move(found));
}

Blocks Stepper::blocks_of(const Op& a, const Op& b) {
  Blocks both = blocks_of(a);
  for (const Block* block : blocks_of(b)) both.push_back(block);
  return distinct(std::move(both));
}

Snapshot Stepper::snapshot(const Blocks& blocks) {
  Snapshot contents;
  for (const Block* block : blocks) contents.push_back(read<std::byte>(block->range));
  return contents;
}

void Stepper::put_back(const Blocks& blocks, const Snapshot& contents) {
  for (std::size_t i = 0; i < blocks.size(); ++i) write(contents[i], blocks[i]->range);
}

}  // namespace lockstep::audit
