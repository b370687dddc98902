// The arguments of the fused step, and how they cut the grid. docs/teukolsky/kernels.md has the design.
#pragma once

#include <array>

#include <lockstep/solver/odeint/controller.hpp>
#include <lockstep/solver/teukolsky/physics/tables.hpp>

namespace lockstep::teukolsky {

/// The most modes of a group that one thread holds.
inline constexpr int largest_step_group = 8;

/// One stretch of the grid. It computes `width` points and owns all but a halo at each side; the first and
/// the last tile own their end of the grid too.
struct Tile {
  int start, width;
  int own_begin, own_end;

  [[nodiscard]] LOCKSTEP_HD bool holds_an_end(int points) const {
    return start == 0 || start + width >= points;
  }

  /// Every tile starts on a whole vector.
  LOCKSTEP_HD static int stride(int width, int halo, int lanes) { return (width - 2 * halo) / lanes * lanes; }
  LOCKSTEP_HD static int count(int points, int width, int stride) {
    return points <= width ? 1 : (points - width + stride - 1) / stride + 1;
  }
  LOCKSTEP_HD static Tile at(int index, int points, int width, int halo, int lanes) {
    const int step = stride(width, halo, lanes);
    const int start = index * step;
    return {start, width, index == 0 ? 0 : start + halo,
            start + width >= points ? points : start + halo + step};
  }
};

/// The groups of one size. Without the cubic term a block takes one tile of one group, and the blocks of
/// the largest groups come first, so that the short ones fill the last wave.
struct SizeClass {
  int first_block, first_group, groups, tiles;
};

/// What one block of a chain computes in one round. A side that is linked to the next block has no halo.
struct Portion {
  Tile tile;  ///< of width 0 if the block is idle
  int group;  ///< unused with the cubic term, when it holds all groups
  std::array<bool, 2> linked;
};

/// One double on its way to another block. Each word holds half of it, and the number of the exchange.
struct alignas(16) Letter {
  std::uint64_t low, high;
};

/// Whole groups with three modes between them: 3, 2 + 1 or 1 + 1 + 1. Places after `live` are idle.
struct Trio {
  static constexpr int most = 12;                ///< of l_max = 5
  static constexpr int pairs = 4;                ///< of nodes
  static constexpr int columns = 32;             ///< so that a trio is a warp
  static constexpr int weights = 2 * 3 * pairs;  ///< in shared memory: to the nodes, and back

  std::array<int, 3> slots;
  int first_size;  ///< of the first group; any other has one mode
  int live;
  std::array<int, 3> order_indices, parities;
  /// A row for each mode.
  std::array<double, 3 * pairs> harmonics;
};

/// The slots of one order: its even group, then its odd one.
struct alignas(16) OrderSlots {
  std::array<int, 2> first, size;
};

/// For small numbers only. A GPU has no instruction that divides integers.
struct Divisor {
  static constexpr int shift = 20;

  int value, reciprocal;

  static Divisor of(int value) { return {value, (1 << shift) / value + 1}; }
  [[nodiscard]] LOCKSTEP_HD int into(int dividend) const { return dividend * reciprocal >> shift; }
};

struct StepArgs {
  Tables tables;
  odeint::Tableau tableau;
  ProbeRing ring;
  Clock clock;
  std::int64_t* next_step;
  /// With adaptive steps it takes the place of the four members above, and may swap `in` and `out`.
  odeint::Controller* controller;
  double* in;
  double* out;
  int steps;
  int bands;  ///< groups, or trios, in one block
  int rows;   ///< of u, that they hold

  // For tiles.
  std::array<SizeClass, largest_step_group> classes;  ///< by size - 1
  int halo;
  int columns;  ///< threads side by side along the grid, in one block

  // For chains.
  const Portion* portions;  ///< round by round, one for each block
  Letter* letters;
  const OrderSlots* orders;
  int rounds;

  // For the general kernel.
  int couriers;  ///< the last threads of a block, which move its edges
  int nodes_at_once;
  int has_gaps;  ///< see `ModeLayout`
  Divisor pairs_at_once, half_of_the_pairs;
};

/// As arguments, the trios are read through the constant cache, and take no registers.
struct TrioArgs : StepArgs {
  std::array<Trio, Trio::most> trios;
};

/// Where a thread of a tile works.
struct ThreadPosition {
  int tile;
  int band;  ///< its group
  int column;
};

/// Where a thread of a chain works.
struct ChainPosition {
  int round;
  int block, blocks;
  int thread, threads;

  [[nodiscard]] LOCKSTEP_HD const Portion& portion(const StepArgs& args) const {
    return args.portions[round * blocks + block];
  }
};

/// The size of the groups that `block` works on, without the cubic term.
template <int Largest>
LOCKSTEP_HD int size_of_block(const StepArgs& args, int block) {
  int size = Largest;
  LOCKSTEP_UNROLL
  for (int smaller = Largest - 1; smaller >= 1; --smaller) {
    if (block >= args.classes[smaller - 1].first_block) size = smaller;
  }
  return size;
}

/// The groups of one stretch of grid are neighbours in the launch, so their coefficients stay in L2. The two
/// tiles at the ends of the grid take longer, so both come first.
LOCKSTEP_HD ThreadPosition position_in_class(const SizeClass& groups, int block, int column) {
  const int index = block - groups.first_block;
  const int turn = index / groups.groups;
  return {(turn == 0 ? groups.tiles : turn) - 1, groups.first_group + index % groups.groups, column};
}

}  // namespace lockstep::teukolsky
