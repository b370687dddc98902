// How the step kernels lay out a block's shared memory. Offsets and sizes are in doubles.
#pragma once

#include <lockstep/solver/teukolsky/kernels/step/args.hpp>

namespace lockstep::teukolsky {

/// Before and after each row of u: at least two points, and a whole vector.
LOCKSTEP_HD constexpr int pad_of(int lanes) { return lanes > 2 ? lanes : 2; }

/// The rows of u. Each has a real and an imaginary part, in one or two copies.
struct RowLayout {
  int first;  ///< point 0 of row 0
  int row_pitch, part_pitch, copy_pitch;

  [[nodiscard]] LOCKSTEP_HD int at(int copy, int row) const {
    return first + row * row_pitch + copy * copy_pitch;
  }
  [[nodiscard]] LOCKSTEP_HD RowLayout from_row(int row) const {
    return {at(0, row), row_pitch, part_pitch, copy_pitch};
  }
};

/// For threads that hold whole groups. Each row has two copies of u, which the stages use in turn. With the
/// cubic term, u and u^2 at the nodes follow.
struct SharedLayout {
  int width;       ///< points in the block
  int u_pitch;     ///< between parts of u
  int side_pitch;  ///< at the nodes: from even to odd, or from north to south
  int order_pitch;
  int nodal_size;
  RowLayout u;
  int nodal;
  int squared;

  LOCKSTEP_HD SharedLayout(int columns, int lanes, int rows, const Latitudes& at)
      : width(columns * lanes),
        u_pitch(width + 2 * pad_of(lanes)),
        side_pitch(2 * at.pairs * width),
        order_pitch(at.sides() * side_pitch),
        nodal_size(at.orders() * order_pitch),
        u{pad_of(lanes), 4 * u_pitch, u_pitch, 2 * u_pitch},
        nodal(u.at(0, rows) - pad_of(lanes)),
        squared(nodal + nodal_size) {}

  [[nodiscard]] LOCKSTEP_HD int size() const { return squared + nodal_size; }
};

/// Follows a `SharedLayout` in some adaptive kernels. Each thread has one shelf for u and one for Pi, with
/// room for a scale and an error of each value. The odd pitch keeps the threads out of each other's banks.
struct ShelfLayout {
  int shelf, thread_pitch;

  LOCKSTEP_HD constexpr ShelfLayout(int modes, int lanes)
      : shelf(4 * modes * lanes), thread_pitch(2 * shelf + 1) {}
};

/// For threads that hold one mode. Each row goes on in the bank where the one before it ends, so that
/// neighbouring threads touch neighbouring banks however narrow the block is. For the rows of u that takes
/// gaps, which a block without room for them leaves out.
struct ModeLayout {
  int width;
  int plane;        ///< of an array with a row for each mode
  int nodal_plane;  ///< of an array with a row for each order and node
  RowLayout u;      ///< with the cubic term, in one copy
  int force;
  int coupled;  ///< what else the matrices act on: Q, or with spin Pi
  int nodal;    ///< it takes turns with those two
  int squared;
  int matrices;  ///< without the cubic term
  int size;

  LOCKSTEP_HD ModeLayout(int columns, int lanes, int modes, bool spin, bool cubic, int nodal_rows,
                         bool has_gaps)
      : width(columns * lanes), plane(modes * width), nodal_plane(nodal_rows * width) {
    constexpr int banks = 16;  // in doubles
    const int part = width + 2 * pad_of(lanes);
    const int row = 2 * part + (has_gaps ? (width - 2 * part) & (banks - 1) : 0);
    const int copy = modes * row;
    u = {pad_of(lanes), row, part, cubic ? 0 : copy};
    force = nodal = cubic ? copy : 2 * copy;
    coupled = force + 2 * plane;
    const int shared_in_turn = spin || cubic ? 4 * plane : 2 * plane;
    squared = matrices = force + (2 * nodal_plane > shared_in_turn ? 2 * nodal_plane : shared_in_turn);
    size = squared + (cubic ? 2 * nodal_plane : (spin ? 2 : 1) * packed_size(modes) * width);
  }
};

}  // namespace lockstep::teukolsky
