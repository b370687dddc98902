// What every tile of a part does, on any processor: it loads, makes its sweeps once for each pass, and
// stores.
#pragma once

#include <lockstep/fusion/tiling.hpp>

namespace lockstep::fusion {

struct TileLoop {
  /// Of a channel: the whole tile is loaded, and all but its halo is stored. A scalar is stored by one tile.
  struct Move {
    int channel = 0;
    Side side = Side::memory;

    /// A launch of no passes moves only those that have a shadow.
    [[nodiscard]] bool needs_a_pass() const { return side == Side::memory; }
  };

  /// Steps for one point after another, or once if they write scalars.
  struct Sweep {
    std::span<const Step> steps;
    bool is_scalar = false;
    /// Those of its phase, if it is the first: from here on, points see what their neighbours hold now.
    std::vector<Link> stencils{};
    int shrinks = 0;  ///< from here on, so many more points on each side of the tile are left out
  };

  /// It refers to the steps of the part.
  explicit TileLoop(const Part& part);

  std::vector<Move> loads, stores;
  std::vector<Sweep> sweeps;
};

}  // namespace lockstep::fusion
