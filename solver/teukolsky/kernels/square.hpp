// u^2 at one node, for all orders at once, in registers.
#pragma once

#include <array>
#include <utility>

#include <lockstep/solver/teukolsky/kernels/formulas.hpp>

namespace lockstep::teukolsky {

namespace detail {

template <int Lowest, int Highest, class Load, class Store, int... K>
LOCKSTEP_HD void square_orders(Load load, Store store, std::integer_sequence<int, K...> /*indices*/) {
  const std::array u{load(K)...};
  (store(K, half_square(Lowest + K, Lowest, Highest, [&](int order) { return u[order - Lowest]; })), ...);
}

}  // namespace detail

/// `load(k)` is the part of u with the k-th order, and `store(k, value)` takes that of half of u^2. All loads
/// come before the first store, so it can work in place.
template <int HighestOrder, class Load, class Store>
LOCKSTEP_HD void square_node(const Latitudes& latitudes, Load load, Store store) {
  if (latitudes.lowest == 1) {
    with_constant<1, HighestOrder>(latitudes.highest, [&](auto highest) {
      detail::square_orders<1, highest.value>(load, store, std::make_integer_sequence<int, highest.value>());
    });
  } else {
    with_constant<0, HighestOrder>(latitudes.highest, [&](auto highest) {
      detail::square_orders<-highest.value, highest.value>(
          load, store, std::make_integer_sequence<int, 2 * highest.value + 1>());
    });
  }
}

}  // namespace lockstep::teukolsky
