// Each byte that a stage writes belongs to one tile. Walking back through the launches gives the threads that
// the tile needs, and a block runs just those, on a copy of their memory. So no stencil is ever recognized,
// and wraps, clamps and boundary kernels need no code of their own.
#pragma once

#include <lockstep/fusion/captured/geometry.hpp>
#include <lockstep/fusion/memo.hpp>

namespace lockstep::captured {

/// Why an operation of `Cycle::unstaged` cannot be part of a tile; nothing if it can.
std::optional<std::string> why_not_tiled(const Cycle& cycle, std::size_t operation);

/// The consecutive operations that one kernel takes.
class TileStage {
 public:
  /// One strand of an operation.
  struct Launch {
    std::size_t operation;
    std::set<int> other_stores;
    std::vector<const ptx::SiteSpans*> reads{}, writes{};  ///< that go to shared memory
  };

  /// `moved` is the memory that an earlier stage may have left in its second copy.
  TileStage(const Cycle& of_cycle, const Geometry& of_geometry, Members members,
            const ptx::Intervals& moved = {});

  const Cycle& cycle;
  const Geometry& geometry;
  const Members operations;
  std::vector<Launch> launches;         ///< by level
  std::vector<std::size_t> level_ends;  ///< the launches of a level do not depend on each other
  ptx::Intervals written;
  ptx::Intervals contested;  ///< written, and needed as they were before, perhaps by another tile

  /// On a multiprocessor, as far as their registers are likely to allow.
  [[nodiscard]] std::uint32_t resident_threads() const;
  /// Tiles are counted with x changing fastest.
  [[nodiscard]] ptx::Intervals outputs_of(const Cut& cut, std::uint32_t tile) const;

 private:
  /// Bytes of an array that does not follow the main one, with a point that their thread touches in one that
  /// does.
  struct Anchored {
    ptx::Intervals::Interval bytes;
    std::optional<Grid::Indices> point;
  };

  [[nodiscard]] std::vector<Anchored> find_anchors(const Cut& cut) const;

  mutable fusion::Memo<std::array<bool, 3>, std::vector<Anchored>> anchors_;
};

/// What one tile needs for its outputs after some passes through a stage.
class Cone {
 public:
  Cone(const TileStage& stage, ptx::Intervals outputs) : stage_(stage), needed_(std::move(outputs)) {}

  /// Goes one pass further back.
  void deepen();

  /// For each pass from the last one back, the threads of each launch. A pass has all those of the next.
  std::vector<std::vector<ptx::Intervals>> threads;
  ptx::Intervals inputs;  ///< for any of those numbers of passes

  /// All the bytes that those threads touch.
  [[nodiscard]] ptx::Intervals touched() const;

 private:
  const TileStage& stage_;
  ptx::Intervals needed_;
};

}  // namespace lockstep::captured
