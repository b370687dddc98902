#include <cstring>
#include <set>

#include <lockstep/verify/audit/write_sets.hpp>

namespace lockstep::audit {

WriteSets::Changed WriteSets::changed(const Region& region, const Bytes& before, const Bytes& after) {
  const std::size_t unit = bytes_of(region.type().scalar);
  Changed found((before.size() + unit - 1) / unit);
  constexpr std::size_t stride = 4096;
  for (std::size_t from = 0; from < before.size(); from += stride) {
    const std::size_t end = std::min(from + stride, before.size());
    if (std::memcmp(&before[from], &after[from], end - from) == 0) continue;
    for (std::size_t at = from, index = from / unit; at < end; ++index) {
      bool differs = false;
      for (const std::size_t next = std::min(at + unit, end); at < next; ++at)
        differs |= before[at] != after[at];
      found[index] = differs;
    }
  }
  return found;
}

void WriteSets::add(int op, std::size_t region_number, const Changed& changed) {
  if (changed.none()) return;
  Changed& known = by_region_[{region_number, changed.size()}].try_emplace(op, changed.size()).first->second;
  known |= changed;
}

std::vector<std::pair<int, int>> WriteSets::unordered_overlaps(const Precedence& precedence) const {
  std::set<std::pair<int, int>> pairs;
  for (const auto& [key, writers] : by_region_) {
    for (const auto& [a, of_a] : writers) {
      for (const auto& [b, of_b] : writers) {
        if (a < b && !precedence.are_ordered(a, b) && of_a.intersects(of_b)) pairs.emplace(a, b);
      }
    }
  }
  return {pairs.begin(), pairs.end()};
}

}  // namespace lockstep::audit
