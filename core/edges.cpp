#include <algorithm>

#include <boost/dynamic_bitset.hpp>

#include <lockstep/core/edges.hpp>

namespace lockstep {
namespace {

bool any_overlap(const std::vector<Range>& these, const std::vector<Range>& those) {
  return std::any_of(these.begin(), these.end(), [&](const Range& one) {
    return std::any_of(those.begin(), those.end(), [&](const Range& other) { return one.overlaps(other); });
  });
}

bool conflict(const Op& a, const Op& b) {
  return std::holds_alternative<Barrier>(a.what) || std::holds_alternative<Barrier>(b.what) ||
         any_overlap(a.writes, b.reads) || any_overlap(a.writes, b.writes) || any_overlap(a.reads, b.writes);
}

}  // namespace

Edges find_edges(const std::vector<Op>& ops, std::size_t lanes) {
  return find_edges(ops.size(), [&](std::size_t earlier, std::size_t later) {
    return later - earlier == lanes || conflict(ops[earlier], ops[later]);
  });
}

Edges find_edges(std::size_t count, const std::function<bool(std::size_t, std::size_t)>& must_wait) {
  Edges edges(count);
  std::vector<boost::dynamic_bitset<>> ancestors(count, boost::dynamic_bitset<>(count));
  for (std::size_t later = 0; later < count; ++later) {
    // Going backwards meets each operation before its own ancestors, which then need no edge.
    for (std::size_t earlier = later; earlier-- > 0;) {
      if (ancestors[later][earlier] || !must_wait(earlier, later)) continue;
      edges[later].push_back(static_cast<int>(earlier));
      ancestors[later] |= ancestors[earlier];
      ancestors[later].set(earlier);
    }
    std::reverse(edges[later].begin(), edges[later].end());
  }
  return edges;
}

}  // namespace lockstep
