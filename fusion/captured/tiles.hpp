// Tiles join launches whose threads read each other's results, and whole periods too, by recomputing a halo.
#pragma once

#include <lockstep/fusion/captured/part.hpp>
#include <lockstep/fusion/captured/tile_stage.hpp>

namespace lockstep::captured {

struct Tiling {
  struct Stage {
    Cut cut{1, 1, 1};
    std::uint32_t threads = 256;
    bool operator==(const Stage&) const = default;
  };

  std::vector<Stage> stages{};  ///< one for each kernel
  std::int64_t passes = 1;      ///< above 1 only if one kernel takes the whole cycle
  bool operator==(const Tiling&) const = default;
};

/// Consecutive operations that can all be tiled.
class TiledRun {
 public:
  /// The longest such run in a stretch; null if tiles could gain nothing.
  static std::unique_ptr<TiledRun> in(const Cycle& given, const Members& stretch);
  TiledRun(const Cycle& of_cycle, Members members) : cycle(of_cycle), operations(std::move(members)) {}

  const Cycle& cycle;
  const Members operations;
  const Geometry geometry{cycle, operations};

  [[nodiscard]] bool is_whole() const { return operations.size() == cycle.size(); }
  /// Cuts it into so many, where little is live. These two throw `NotSupported`.
  [[nodiscard]] const std::vector<std::unique_ptr<TileStage>>& stages(std::size_t count) const;
  [[nodiscard]] Part part(const Tiling& tiling, bool starts_next_early) const;

 private:
  mutable fusion::Memo<std::size_t, std::vector<std::unique_ptr<TileStage>>> stages_;
};

/// The tilings that a model of the GPU expects to be fastest, the best first. They differ enough that a
/// timing can make up for its errors.
std::vector<Tiling> likely_tilings(const TiledRun& run, std::size_t most);

}  // namespace lockstep::captured
