// How the points of a part are dealt out. A tile recomputes a halo round its own points, so it waits for no
// other.
#pragma once

#include <map>

#include <lockstep/fusion/schedule.hpp>

namespace lockstep::fusion {

struct Tiling {
  int threads = 256;  ///< on a CPU, the points of a tile
  int depth = 1;  ///< the points of a thread in a part with stencils: along a row, or down a column of a grid
  int columns = 32;  ///< of a tile of a grid

  auto operator<=>(const Tiling&) const = default;
};

/// The tiles of a part in a launch of some passes. A part that is not on a grid is one row.
struct Tiles {
  Tiles(const Part& part, const Tiling& tiling, std::int64_t passes);

  std::int64_t width, height;  ///< of the part
  int columns, rows;           ///< of a tile, with its halo
  int halo_x, halo_y;

  [[nodiscard]] int own_columns() const { return columns - 2 * halo_x; }
  [[nodiscard]] int own_rows() const { return rows - 2 * halo_y; }
  [[nodiscard]] std::int64_t across() const { return (width + own_columns() - 1) / own_columns(); }
  [[nodiscard]] std::int64_t count() const { return across() * ((height + own_rows() - 1) / own_rows()); }
};

/// A launch stays short, for the sake of a GPU that also drives a display.
inline constexpr std::int64_t most_passes_of_a_launch = 256;

/// The most passes of one launch that leave each tile at least `share` of its points as its own; it may be 0.
std::int64_t most_passes(const Stage& stage, const Tiling& tiling, double share);

/// A launch of a stage. One of no passes only moves the shadowed channels.
struct Launch {
  std::int64_t passes = 1;
  bool starts_in_shadows = false;
};

/// `total` passes as `count` launches from `cycle`, and then those of `rest`. They leave every channel in its
/// own array.
struct Launches {
  Launches(const Stage& stage, std::int64_t total, std::int64_t most);

  std::vector<Launch> cycle;
  std::int64_t count = 0;
  std::vector<Launch> rest;
};

/// Where a launch finds an array: in its own memory, or else there and in its shadow by turns.
enum class Side { memory, source, destination };

/// The second arrays of the shadowed channels. A launch loads those from one of the two and stores them in
/// the other.
class Shadows {
 public:
  explicit Shadows(const Stage& stage);

  [[nodiscard]] std::byte* start_of(const Buffer& array, Side side, const Launch& launch) const {
    const bool is_shadow = side != Side::memory && launch.starts_in_shadows == (side == Side::source);
    return is_shadow ? shadows_.at(&array)->data() : array.data();
  }

 private:
  std::map<const Buffer*, std::shared_ptr<Buffer>> shadows_;
};

}  // namespace lockstep::fusion
