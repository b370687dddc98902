// The rows and planes of the arrays that some kernels write, as their accesses suggest them. Any guess gives
// the right bits; a wrong one only makes large tiles.
#pragma once

#include <lockstep/fusion/captured/cycle.hpp>

namespace lockstep::captured {

struct Grid {
  static constexpr std::size_t dimensions = 4;  ///< the last is never cut
  using Indices = std::array<std::uint64_t, dimensions>;

  std::uint64_t begin = 0, end = 0;
  Indices strides{}, counts{1, 1, 1, 1};

  [[nodiscard]] Indices indices_of(std::uint64_t address) const;
  /// One past the last byte of the row that has this address.
  [[nodiscard]] std::uint64_t end_of_row(std::uint64_t address) const {
    return std::min(end, address + strides[1] - (address - begin) % strides[1]);
  }
};

/// How many tiles there are along x, y and z.
using Cut = std::array<std::uint32_t, 3>;

class Geometry {
 public:
  Geometry(const Cycle& cycle, const Members& operations);

  std::vector<Grid> grids;   ///< by address
  std::size_t main = 0;      ///< the one that the tiles divide evenly
  ptx::Intervals allocated;  ///< an access that depends on data may seem to reach beyond this

  /// Null if there is none.
  [[nodiscard]] const Grid* at(std::uint64_t address) const;
  /// Whether it is about as long as the main one wherever that is cut, so that its own indices place it in a
  /// tile.
  [[nodiscard]] bool follows(const Grid& grid, const Cut& cut) const;
};

}  // namespace lockstep::captured
