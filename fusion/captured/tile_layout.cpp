#include <lockstep/core/error.hpp>
#include <lockstep/fusion/captured/tile_layout.hpp>

namespace lockstep::captured {

TileIndices::TileIndices(const Geometry& geometry, const Cut& cut, const ptx::Intervals& touched)
    : uses_grid(geometry.grids.size()), axes_(cut.size() + geometry.grids.size()) {
  std::vector<ptx::Intervals::List> used(axes_.size());
  const auto add = [&](std::size_t axis, std::uint64_t first, std::uint64_t last) {
    if (used[axis].empty() || first < used[axis].back().begin || last >= used[axis].back().end)
      used[axis].push_back({first, last + 1});
  };
  for (auto [at, end] : touched) {
    for (std::uint64_t past = 0; at < end; at = past) {
      const Grid* grid = geometry.at(at);
      if (grid == nullptr) throw NotSupported("a tile reaches beyond the arrays that are written");
      const std::size_t number = grid - geometry.grids.data();
      uses_grid[number] = true;
      if (!geometry.follows(*grid, cut)) {
        past = std::min(end, grid->end);
        add(cut.size() + number, (at - grid->begin) / grid->strides[0],
            (past - 1 - grid->begin) / grid->strides[0]);
        continue;
      }
      past = std::min(end, grid->end_of_row(at));
      const Grid::Indices first = grid->indices_of(at), last = grid->indices_of(past - 1);
      for (std::size_t axis = 0; axis < cut.size(); ++axis) add(axis, first.at(axis), last.at(axis));
    }
  }
  for (std::size_t number = 0; number < axes_.size(); ++number) {
    Axis& axis = axes_[number];
    axis.used = ptx::Intervals(std::move(used[number]));
    const auto pieces = axis.used.begin();
    const std::size_t count = axis.used.pieces();
    if (count == 0) continue;
    const std::uint64_t ring =
        number < cut.size() ? geometry.grids[geometry.main].counts.at(number) : UINT32_MAX;
    std::size_t start = 0;
    std::uint64_t widest_gap = ring - std::min(ring, (axis.used.end() - 1)->end) + pieces->begin;
    for (std::ptrdiff_t i = 1; std::cmp_less(i, count); ++i) {
      if (pieces[i].begin - pieces[i - 1].end > widest_gap)
        std::tie(start, widest_gap) = std::pair(i, pieces[i].begin - pieces[i - 1].end);
    }
    axis.first_ranks.resize(count);
    for (std::size_t i = 0; i < count; ++i) {
      const auto [begin, end] = pieces[static_cast<std::ptrdiff_t>((start + i) % count)];
      axis.first_ranks[(start + i) % count] = std::exchange(axis.count, axis.count + end - begin);
    }
  }
}

std::uint32_t TileIndices::rank(std::size_t axis, std::uint64_t index) const {
  const Axis& own = axes_[axis];
  const auto piece = own.used.from(index);
  if (piece == own.used.end() || index < piece->begin)
    throw std::logic_error("a tile has no place for an index that it uses");
  return own.first_ranks[piece - own.used.begin()] + static_cast<std::uint32_t>(index - piece->begin);
}

// Rows of an odd length spread a column over all banks.
TileLayout::TileLayout(const Geometry& geometry, const Cut& cut, std::span<const TileIndices> tiles)
    : geometry_(geometry), cut_(cut) {
  constexpr std::uint64_t alignment = 16;
  const auto most_of = [&](std::size_t axis) {
    std::uint64_t most = 0;
    for (const TileIndices& tile : tiles) most = std::max<std::uint64_t>(most, tile.count(axis));
    return most;
  };
  const std::array capacities{most_of(0), most_of(1), most_of(2)};
  for (const Grid& grid : geometry.grids) {
    const std::size_t number = boxes_.size();
    Box& box = boxes_.emplace_back(
        Box{.first = bytes + grid.begin % alignment, .follows = geometry.follows(grid, cut)});
    if (std::ranges::none_of(tiles, [&](const TileIndices& tile) { return tile.uses_grid[number]; }))
      continue;
    std::uint64_t size = grid.strides[0] * (box.follows ? 1 : most_of(cut.size() + number));
    for (std::size_t axis = 0; box.follows && axis < Grid::dimensions; ++axis) {
      box.strides.at(axis) = size;
      size *= (axis < cut.size() && cut.at(axis) > 1 ? capacities.at(axis) : grid.counts.at(axis)) |
              (axis == 0 ? 1U : 0U);
    }
    bytes = (box.first + size + alignment - 1) / alignment * alignment;
  }
}

TileLayout::Piece TileLayout::at(const TileIndices& tile, std::uint64_t address) const {
  const Grid& grid = *geometry_.at(address);
  const std::size_t number = &grid - geometry_.grids.data();
  const Box& box = boxes_[number];
  const std::uint64_t element = grid.strides[0];
  std::uint64_t slot = box.first + (address - grid.begin) % element;
  if (!box.follows)
    return {static_cast<std::uint32_t>(
                slot + element * tile.rank(cut_.size() + number, (address - grid.begin) / element)),
            grid.end, element};
  const Grid::Indices indices = grid.indices_of(address);
  for (std::size_t axis = 0; axis < Grid::dimensions; ++axis)
    slot += box.strides[axis] *
            (axis < cut_.size() && cut_[axis] > 1 ? tile.rank(axis, indices[axis]) : indices[axis]);
  return {static_cast<std::uint32_t>(slot), grid.end_of_row(address), element};
}

}  // namespace lockstep::captured
