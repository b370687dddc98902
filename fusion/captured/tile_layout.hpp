// Where a tile keeps its bytes in shared memory. Each array gets a box. Along an axis that is cut, the box
// holds the indices that the tile uses, in their order round the ring, so neighbours across a wrap are
// neighbours here too.
#pragma once

#include <lockstep/fusion/captured/geometry.hpp>

namespace lockstep::captured {

/// The indices that one tile uses along each axis: the three that are cut, and then one for each array that
/// does not follow the main one.
class TileIndices {
 public:
  TileIndices() = default;
  TileIndices(const Geometry& geometry, const Cut& cut, const ptx::Intervals& touched);

  std::vector<bool> uses_grid;

  [[nodiscard]] std::uint32_t count(std::size_t axis) const { return axes_[axis].count; }
  [[nodiscard]] std::uint32_t rank(std::size_t axis, std::uint64_t index) const;

 private:
  struct Axis {
    ptx::Intervals used;
    std::vector<std::uint32_t> first_ranks;
    std::uint32_t count = 0;
  };

  std::vector<Axis> axes_;
};

/// The boxes, which are the same for all tiles.
class TileLayout {
 public:
  TileLayout(const Geometry& geometry, const Cut& cut, std::span<const TileIndices> tiles);

  std::uint64_t bytes = 0;

  struct Piece {
    std::uint32_t slot;  ///< in bytes
    std::uint64_t end;   ///< up to this address, the bytes that the tile uses without a gap follow it
    std::uint64_t element_bytes;
  };

  [[nodiscard]] Piece at(const TileIndices& tile, std::uint64_t address) const;

 private:
  struct Box {
    std::uint64_t first = 0;
    Grid::Indices strides{};
    bool follows = false;
  };

  const Geometry& geometry_;
  Cut cut_;
  std::vector<Box> boxes_;
};

}  // namespace lockstep::captured
