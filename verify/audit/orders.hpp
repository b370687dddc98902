// The serial orders that the edges of a segment allow.
#pragma once

#include <boost/dynamic_bitset.hpp>

#include <lockstep/core/plan.hpp>

namespace lockstep::audit {

using Order = std::vector<int>;

class Precedence {
 public:
  explicit Precedence(const Edges& edges);

  [[nodiscard]] bool are_ordered(int a, int b) const { return a == b || before_[a][b] || before_[b][a]; }
  /// What either waits for, in the order of the plan.
  [[nodiscard]] Order ahead_of(int a, int b) const;

  /// Legal orders, that of the plan first, which between them put every unordered pair both ways round.
  [[nodiscard]] std::vector<Order> covering_orders() const;

 private:
  using Set = boost::dynamic_bitset<>;

  void place(std::size_t op, Set& placed, Order& order) const;

  std::vector<Set> before_;
};

/// The way from the order of the plan to another legal one, by swaps of neighbours. Each order on it is
/// legal.
struct Detour {
  Order order;             ///< after the swaps
  std::int64_t swaps = 0;  ///< that were made
  std::size_t last = 0;    ///< the last one exchanged this place and the next
};

Detour detour_towards(const Order& goal, std::int64_t most_swaps);

}  // namespace lockstep::audit
