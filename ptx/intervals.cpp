#include <algorithm>

#include <lockstep/ptx/intervals.hpp>

namespace lockstep::ptx {

Intervals::Intervals(List any) : list_(std::move(any)) {
  if (!std::ranges::is_sorted(list_, {}, &Interval::begin))
    std::ranges::stable_sort(list_, {}, &Interval::begin);
  join_neighbours();
}

void Intervals::join_neighbours() {
  std::size_t kept = 0;
  for (const Interval one : list_) {
    if (kept > 0 && one.begin <= list_[kept - 1].end) {
      list_[kept - 1].end = std::max(list_[kept - 1].end, one.end);
    } else if (one.begin < one.end) {
      list_[kept++] = one;
    }
  }
  list_.resize(kept);
}

std::uint64_t Intervals::size() const {
  std::uint64_t sum = 0;
  for (const auto& [begin, end] : list_) sum += end - begin;
  return sum;
}

Intervals::List::const_iterator Intervals::from(std::uint64_t value) const {
  return std::ranges::upper_bound(list_, value, {}, &Interval::end);
}

Intervals operator|(const Intervals& a, const Intervals& b) {
  Intervals both;
  both.list_.resize(a.pieces() + b.pieces());
  std::ranges::merge(a, b, both.list_.begin(), {}, &Intervals::Interval::begin, &Intervals::Interval::begin);
  both.join_neighbours();
  return both;
}

Intervals operator&(const Intervals& a, const Intervals& b) {
  if (a.pieces() > b.pieces()) return b & a;
  Intervals common;
  for (const auto& [begin, end] : a) {
    for (auto other = b.from(begin); other != b.end() && other->begin < end; ++other)
      common.list_.push_back({std::max(begin, other->begin), std::min(end, other->end)});
  }
  return common;
}

Intervals operator-(const Intervals& a, const Intervals& b) {
  Intervals left;
  auto other = b.begin();
  for (auto [begin, end] : a) {
    if (other != b.end() && other->end <= begin) other = b.from(begin);
    for (; other != b.end() && other->begin < end; ++other) {
      if (begin < other->begin) left.list_.push_back({begin, other->begin});
      if ((begin = other->end) > end) break;
    }
    if (begin < end) left.list_.push_back({begin, end});
  }
  return left;
}

}  // namespace lockstep::ptx
