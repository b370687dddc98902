// The arguments of the fused step, and how they cut the grid into tiles. docs/kernels.md has the design.
#pragma once

#include <array>

#include <lockstep/solver/odeint/tableau.hpp>
#include <lockstep/solver/teukolsky/physics/tables.hpp>

namespace lockstep::teukolsky {

/// The most modes of a group that any step kernel takes: those of l_max = 8.
inline constexpr int largest_step_group = 8;

/// One stretch of the grid. It computes `width` points and owns all but a halo at each side; the first and
/// the last tile own their end of the grid too.
struct Tile {
  int start, width;
  int own_begin, own_end;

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

/// Whole groups with three modes between them: 3, 2 + 1 or 1 + 1 + 1. Places after `live` are idle.
struct Trio {
  static constexpr int most = 12;  ///< of l_max = 5
  static constexpr int pairs = 4;  ///< of nodes

  std::array<int, 3> slots;
  int first_size;  ///< of the first group; any other has one mode
  int live;
};

struct StepArgs {
  Tables tables;
  odeint::Tableau tableau;
  ProbeRing ring;
  Clock clock;
  std::int64_t* next_step;
  const double* in;
  double* out;
  std::array<SizeClass, largest_step_group> classes;  ///< by size - 1
  std::array<Trio, Trio::most> trios;
  int steps;
  int halo;
  int tiles;           ///< with the cubic term
  int bands;           ///< groups, or trios, in one block
  int rows;            ///< of u, that they hold with the cubic term
  int columns;         ///< threads side by side along the grid, in one block
  int cluster;         ///< blocks side by side in one tile
  int shared_doubles;  ///< of one block
};

/// How a block's shared memory is laid out, in doubles. Two mailboxes come first, and the weights of any
/// trios. Then each row has two copies of u, which the stages use in turn. With the cubic term, u and u^2
/// at the nodes follow.
struct SharedLayout {
  static constexpr int mailboxes = 8;                   ///< padded to a cache line
  static constexpr int trio_weights = 6 * Trio::pairs;  ///< three rows to the nodes, and three back

  int pad;         ///< before and after each row of u: at least two points, and a whole vector
  int width;       ///< points in the block
  int u_pitch;     ///< between rows of u
  int side_pitch;  ///< at the nodes: from even to odd, or from north to south
  int order_pitch;
  int nodal_size;
  int u;
  int nodal;
  int squared;

  LOCKSTEP_HD SharedLayout(int columns, int lanes, int rows, const Latitudes& at, bool trios)
      : pad(lanes > 2 ? lanes : 2),
        width(columns * lanes),
        u_pitch(width + 2 * pad),
        side_pitch(2 * at.pairs * width),
        order_pitch(at.sides() * side_pitch),
        nodal_size(at.orders() * order_pitch),
        u(mailboxes + (trios ? Trio::most * trio_weights : 0)),
        nodal(u + 4 * rows * u_pitch),
        squared(nodal + nodal_size) {}

  [[nodiscard]] LOCKSTEP_HD int size() const { return squared + nodal_size; }
};

/// Where one thread works.
struct ThreadPosition {
  int tile;
  int rank;  ///< of its block in the cluster
  int band;  ///< its group, or its trio
  int column;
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

/// The two tiles at the ends of the grid take longer, so both come first.
LOCKSTEP_HD int tile_in_turn(int turn, int tiles) { return (turn == 0 ? tiles : turn) - 1; }

/// The groups of one stretch of grid are neighbours in the launch, so their coefficients stay in L2.
LOCKSTEP_HD ThreadPosition position_in_class(const SizeClass& groups, int block, int column) {
  const int index = block - groups.first_block;
  return {tile_in_turn(index / groups.groups, groups.tiles), 0, groups.first_group + index % groups.groups,
          column};
}

}  // namespace lockstep::teukolsky
