// How the threads of a tile give u to their neighbours: through shared memory, and between the blocks of a
// cluster through each other's.
#pragma once

#include <lockstep/solver/teukolsky/kernels/step/column.hpp>

#ifdef __CUDACC__
#include <lockstep/solver/teukolsky/kernels/step/mailbox.cuh>
#endif

namespace lockstep::teukolsky {

/// One thread's view of the rows of its group. `copy` is 0 or 1, and `k` counts the modes of the group.
template <int Width, bool Clustered>
class Exchange {
 public:
  using Real = Lanes<Width>;
  using Value = Complex<Real>;

  LOCKSTEP_HD Exchange(const StepArgs& args, const ThreadPosition& position, const SharedLayout& layout,
                       double* shared, int first_row)
      : args_(args),
        layout_(layout),
        shared_(shared),
        own_(shared + (layout.u + 4 * first_row * layout.u_pitch + layout.pad + position.column * Width)),
        column_(position.column),
        rank_(position.rank) {}

  LOCKSTEP_HD void publish(int copy, int k, const Value& u) const {
    store_lanes(u, at(copy, k), layout_.u_pitch);
  }

  /// The threads at the edge of a block also write into the pads of the next one.
  template <class U>
  LOCKSTEP_HD void publish_edges(int copy, int size, U u) const {
    const int first = column_ * Width;
    const int toward = first < 2 ? -1 : first + Width > layout_.width - 2 ? 1 : 0;
    if (toward == 0 || rank_ + toward < 0 || rank_ + toward >= args_.cluster) return;
    double* pad = at(copy, 0) - toward * layout_.width;
#if defined(__CUDA_ARCH__) && LOCKSTEP_MAILBOXES
    const std::uint32_t there = mailbox::address_in_block(pad, rank_ + toward);
    const std::uint32_t box = mailbox::address_in_block(shared_ + copy, rank_ + toward);
    static_assert(Width == 1, "a delivery is counted as two points of each row");
    LOCKSTEP_UNROLL
    for (int k = 0; k < size; ++k) {
      mailbox::send(u(k).re[0], there + sizeof(double) * offset(0, k), box);
      mailbox::send(u(k).im[0], there + sizeof(double) * (offset(0, k) + layout_.u_pitch), box);
    }
#else
    for (int k = 0; k < size; ++k)
      store_lanes(u(k), in_block(pad, rank_ + toward) + offset(0, k), layout_.u_pitch);
#endif
  }

  [[nodiscard]] LOCKSTEP_HD Value center(int copy, int k) const {
    return load_lanes<Real>(at(copy, k), layout_.u_pitch);
  }

  [[nodiscard]] LOCKSTEP_HD Stencil<Value> stencil(int copy, int k, const Value& u) const {
    const auto load = [&](int shift) { return load_lanes<Real>(at(copy, k) + shift, layout_.u_pitch); };
    if constexpr (Width == 1) {
      return {load(-2), load(-1), u, load(1), load(2)};
    } else {
      const Value left = load(-Width);
      const Value right = load(Width);
      return {splice<Width - 2>(left, u), splice<Width - 1>(left, u), u, splice<1>(u, right),
              splice<2>(u, right)};
    }
  }

  /// Writes one part of a ghost, if this block can see it. `which` counts the four from the left, and `part`
  /// the real and imaginary rows.
  LOCKSTEP_HD void fill_ghost(int which, int part, int copy, const Tile& tile) const {
    const int points = args_.tables.points;
    const int point = which < 2 ? which - 2 : points + which - 2;
    const int local = point - tile.start - rank_ * layout_.width;
    // A tile that stops short of the end does not hold the five points; there the end is in its halo.
    if (local < -2 || local >= layout_.width + 2 || (point > 0 && tile.start + tile.width < points)) return;
    double* row = at(copy, part / 2) + (part % 2 * layout_.u_pitch - column_ * Width);
    row[local] = ghost(point, points, [&](int i) {
      const int rank = Clustered ? (i - tile.start) / layout_.width : 0;
      return in_block(row, rank)[i - tile.start - rank * layout_.width];
    });
  }

  /// Between barriers, the threads share the ghosts of `size` modes.
  LOCKSTEP_HD void fill_ghosts(int copy, int size, const Tile& tile) const {
    for (int item = unhoisted(column_); item < 8 * size; item += args_.columns)
      fill_ghost(item % 4, item / 4, copy, tile);
  }

 private:
  [[nodiscard]] LOCKSTEP_HD int offset(int copy, int k) const { return (4 * k + 2 * copy) * layout_.u_pitch; }
  [[nodiscard]] LOCKSTEP_HD double* at(int copy, int k) const { return own_ + offset(copy, k); }

  /// The same address in the shared memory of another block of the cluster.
  [[nodiscard]] LOCKSTEP_HD double* in_block(double* local, int rank) const {
    if (!Clustered || rank == rank_) return local;
#ifndef __CUDA_ARCH__
    return local + static_cast<std::ptrdiff_t>(rank - rank_) * args_.shared_doubles;
#elif __CUDA_ARCH__ >= 900
    return static_cast<double*>(__cluster_map_shared_rank(local, rank));
#else
    return local;  // a GPU without clusters has only rank 0
#endif
  }

  template <int First>
  LOCKSTEP_HD static Value splice(const Value& low, const Value& high) {
    return {Real::template splice<First>(low.re, high.re), Real::template splice<First>(low.im, high.im)};
  }

  const StepArgs& args_;
  SharedLayout layout_;
  double* shared_;
  double* own_;
  int column_;
  int rank_;
};

}  // namespace lockstep::teukolsky
