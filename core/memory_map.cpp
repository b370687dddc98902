#include <algorithm>

#include <fmt/format.h>

#include <lockstep/core/captured_node.hpp>
#include <lockstep/core/cuda/device_memory.hpp>
#include <lockstep/core/memory_map.hpp>
#include <lockstep/core/support/text.hpp>

namespace lockstep {
namespace {

std::vector<std::uintptr_t> possible_addresses(const Op& op) {
  if (const auto* kernel = std::get_if<Kernel>(&op.what)) return words_of(kernel->args);
  const CapturedNode* node = captured_node(op);
  return node != nullptr ? node->addresses([](std::uintptr_t word) { return word != 0; })
                         : std::vector<std::uintptr_t>();
}

}  // namespace

std::vector<std::uintptr_t> words_of(std::span<const std::byte> bytes) {
  std::vector<std::uintptr_t> words((bytes.size() + sizeof(std::uintptr_t) - 1) / sizeof(std::uintptr_t));
  std::ranges::copy(bytes, reinterpret_cast<std::byte*>(words.data()));
  return words;
}

std::string Region::describe() const {
  if (!name.empty()) return "'" + name + "'";
  const std::string bytes = with_commas(static_cast<std::int64_t>(range.bytes));
  return is_known ? fmt::format("a buffer of {} bytes at {:#x}", bytes, start())
                  : fmt::format("the {} bytes of memory at {:#x}", bytes, start());
}

void MemoryMap::add(const Region& region) {
  if (region.range.buffer->place() != place_) return;
  std::uintptr_t from = region.start();
  const auto add_up_to = [&](std::uintptr_t to) {
    if (from >= to) return;
    Region& part = regions_[from] = region;
    part.range.offset += from - region.start();
    part.range.bytes = to - from;
    part.number = regions_.size();
  };
  for (const Region* known : between(region.start(), region.end())) {
    add_up_to(known->start());
    from = known->end();
  }
  add_up_to(region.end());
}

void MemoryMap::add_buffers_of(const Segment& segment) {
  for (const Op& op : segment.ops()) {
    for (const auto* ranges : {&op.reads, &op.writes}) {
      for (const Range& range : *ranges) add({{range.buffer, 0, range.buffer->bytes()}});
    }
  }
}

Regions MemoryMap::between(std::uintptr_t start, std::uintptr_t end) const {
  auto next = regions_.upper_bound(start);
  if (next != regions_.begin() && std::prev(next)->second.end() > start) --next;
  Regions found;
  for (; next != regions_.end() && next->first < end; ++next) found.push_back(&next->second);
  return found;
}

Regions MemoryMap::reached_by(std::initializer_list<const Op*> ops) {
  // A larger one is likely to be a pool, most of which no operation touches.
  constexpr std::size_t largest_unknown_allocation = std::size_t{256} << 20U;
  Regions found;
  const auto reach = [&](const Range& range) {
    std::ranges::copy(between(Region{range}.start(), Region{range}.end()), std::back_inserter(found));
  };
  for (const Op* op : ops) {
    for (const auto* ranges : {&op->reads, &op->writes}) std::ranges::for_each(*ranges, reach);
    for (const std::uintptr_t word : possible_addresses(*op)) {
      const Regions here = between(word, word + 1);
      found.insert(found.end(), here.begin(), here.end());
      // From one pointer into a user's allocation, a kernel may reach any part of it.
      if (captured_node(*op) == nullptr || (!here.empty() && !here[0]->range.buffer->is_borrowed())) continue;
      if (const auto allocation = device_memory::allocation_at(word)) {
        if (allocation->bytes <= largest_unknown_allocation) add({*allocation, "", false});
        reach(*allocation);
      }
    }
  }
  std::ranges::sort(found, {}, &Region::start);
  found.erase(std::unique(found.begin(), found.end()), found.end());
  return found;
}

bool MemoryMap::has_address_in(std::span<const std::byte> bytes) const {
  if (regions_.empty()) return false;
  const std::uintptr_t lowest = regions_.begin()->first;
  const std::uintptr_t highest = regions_.rbegin()->second.end();
  const auto is_address = [&](std::uintptr_t word) {
    return word >= lowest && word <= highest && !between(word - 1, word + 1).empty();
  };
  constexpr std::size_t piece = std::size_t{1} << 16U;
  for (std::size_t at = 0; at < bytes.size(); at += piece) {
    if (std::ranges::any_of(words_of(bytes.subspan(at, std::min(piece, bytes.size() - at))), is_address))
      return true;
  }
  return false;
}

}  // namespace lockstep
