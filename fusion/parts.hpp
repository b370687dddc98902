// A stage is what runs between two waits of the whole grid. Its parts share no data, and so run side by side.
#pragma once

#include <lockstep/fusion/operation.hpp>

namespace lockstep::fusion {

/// A row that a part writes. Each thread keeps its own points of it.
struct Channel {
  std::shared_ptr<Buffer> array;
  std::int64_t first = 0;
  bool is_scalar = false;  ///< one element, which every thread computes for itself
  bool is_loaded = false, is_stored = true;
};

/// An access to an array that the stage writes, and where its values are.
struct Link : Access {
  static constexpr int in_memory = -1;

  int channel = in_memory;
  int x = 0, y = 0;  ///< from the thread's own point

  [[nodiscard]] bool is_stencil() const { return x != 0 || y != 0; }
};

struct Step {
  std::size_t operation = 0;  ///< among those of the stage
  std::int64_t shift = 0;
  bool is_scalar = false;  ///< it writes scalars
  std::vector<Link> links{};
};

/// Steps whose stencils read only what earlier phases have written.
struct Phase {
  int reach = 0;
  std::vector<Step> steps{};
};

struct Part {
  /// A part of no more points is one tile, and so needs no halo.
  static constexpr std::int64_t one_tile = 256;

  std::int64_t points = 1;
  std::int64_t width = 0;  ///< if its stencils are on a grid
  std::vector<Channel> channels{};
  std::vector<Phase> phases{};

  /// The points that one pass uses up on each side of a tile.
  [[nodiscard]] int halo() const;
  [[nodiscard]] bool has_stencils() const { return phases.size() > 1; }
  [[nodiscard]] std::size_t steps() const;
  /// Whether the row of a stencil has elements beyond those that the stage writes. They are read from memory.
  [[nodiscard]] bool leaves_its_channel(const Link& link) const {
    return link.is_stencil() &&
           (link.begin < channels[link.channel].first || link.end > channels[link.channel].first + points);
  }
  /// Whether other tiles read what it held, so that a launch must store it in a second array.
  [[nodiscard]] bool is_shadowed(const Channel& channel) const {
    return channel.is_loaded && channel.is_stored && (channel.is_scalar ? points > 1 : halo() > 0);
  }
};

struct Partition {
  std::vector<Part> parts{};
  /// If a part is too large for one kernel: the first operation that does not fit, and why.
  std::optional<std::pair<std::size_t, std::string>> excess{};
};

/// Of operations that `Boundaries` has accepted together.
Partition partition(const std::vector<Operation>& operations);

}  // namespace lockstep::fusion
