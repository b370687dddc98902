#include <algorithm>
#include <numeric>

#include <lockstep/verify/audit/orders.hpp>

namespace lockstep::audit {

Precedence::Precedence(const Edges& edges) : before_(edges.size(), Set(edges.size())) {
  for (std::size_t later = 0; later < edges.size(); ++later) {
    for (const int earlier : edges[later]) (before_[later] |= before_[earlier]).set(earlier);
  }
}

Order Precedence::ahead_of(int a, int b) const {
  const Set both = before_[a] | before_[b];
  Order order;
  for (std::size_t op = both.find_first(); op != Set::npos; op = both.find_next(op))
    order.push_back(static_cast<int>(op));
  return order;
}

/// Appends `op`, after whatever it still waits for, the latest first.
void Precedence::place(std::size_t op, Set& placed, Order& order) const {
  for (std::size_t earlier = op; earlier-- > 0;) {
    if (before_[op][earlier] && !placed[earlier]) place(earlier, placed, order);
  }
  placed.set(op);
  order.push_back(static_cast<int>(op));
}

std::vector<Order> Precedence::covering_orders() const {
  const std::size_t count = before_.size();
  std::vector<Order> orders(1, Order(count));
  std::iota(orders[0].begin(), orders[0].end(), 0);
  // For each operation, the earlier ones that it may overtake and has not yet.
  std::vector<Set> to_overtake(count, Set(count));
  for (std::size_t op = 1; op < count; ++op) to_overtake[op].set(0, op, true) -= before_[op];

  for (;;) {
    // The first of these goes as early as it can, and so overtakes all that it must. Taking the latest first
    // makes two orders enough for streams that fork and join.
    Order wanting;
    for (std::size_t op = count; op-- > 0;) {
      if (to_overtake[op].any()) wanting.push_back(static_cast<int>(op));
    }
    if (wanting.empty()) return orders;
    Order& order = orders.emplace_back();
    Set placed(count);
    for (const Order* some : {&wanting, &orders[0]}) {
      for (const int op : *some) {
        if (!placed[op]) place(op, placed, order);
      }
    }
    placed.reset();
    for (const int op : order) to_overtake[op] &= placed.set(op);
  }
}

Detour detour_towards(const Order& goal, std::int64_t most_swaps) {
  Detour detour{Order(goal.size())};
  std::iota(detour.order.begin(), detour.order.end(), 0);
  for (std::size_t place = 0; place < goal.size(); ++place) {
    std::size_t at = std::find(detour.order.begin(), detour.order.end(), goal[place]) - detour.order.begin();
    for (; at > place && detour.swaps < most_swaps; ++detour.swaps) {
      detour.last = --at;
      std::swap(detour.order[at], detour.order[at + 1]);
    }
  }
  return detour;
}

}  // namespace lockstep::audit
