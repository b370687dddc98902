#pragma once

#include <cstdint>
#include <string>

#include <lockstep/core/ranks/ranks.hpp>

namespace lockstep {

/// What one rank stores of a grid: the points that it owns, and on each side that has a neighbour a halo of
/// the neighbour's points. Kernels treat a slab as a whole grid. The errors that they make at its artificial
/// ends spread inward, and the halo is refreshed before they reach an owned point.
struct Slab {
  std::int64_t first_owned = 0;  ///< on the whole grid
  std::int64_t owned = 0;
  int left = 0;  ///< points of halo, and so the index in the slab of the first that is owned
  int right = 0;

  /// Shares differ by a point at most. `halo` must not exceed the smallest.
  static Slab of(std::int64_t points, const Ranks& ranks, int halo);

  /// Where the slab starts on the whole grid.
  [[nodiscard]] std::int64_t first() const { return first_owned - left; }
  [[nodiscard]] std::int64_t points() const { return left + owned + right; }
  [[nodiscard]] bool owns(std::int64_t point) const {
    return point >= first_owned && point < first_owned + owned;
  }
};

/// Throws `InputError`, naming `key`, if some rank would own fewer than `reach` points: a halo comes
/// from one neighbour only.
void require_points_for_ranks(const std::string& key, std::int64_t points, const Ranks& ranks, int reach);

}  // namespace lockstep
