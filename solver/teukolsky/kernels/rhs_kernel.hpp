// The fused grain: one tile kernel for a stage sum and the whole right-hand side after it. Its loops run over
// sizes known only at run time, so it takes any l_max. It is bound by memory bandwidth, not by arithmetic.
#pragma once

#include <lockstep/solver/odeint/weighted_sum.hpp>
#include <lockstep/solver/teukolsky/kernels/mode_kernels.hpp>
#include <lockstep/solver/teukolsky/kernels/square.hpp>

namespace lockstep::teukolsky {

LOCKSTEP_HD void prefetch_to_l2([[maybe_unused]] const double* address) {
#ifdef __CUDA_ARCH__
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
#endif
}

/// A block takes `width` points of one group, or of all groups when the cubic term ties them together.
template <bool Cubic>
struct FusedRhs {
  static constexpr int max_threads = Cubic ? 288 : 128;
  static constexpr int min_blocks = Cubic ? 3 : 6;
  /// Up to this |m| a thread squares a node in its registers, and in place.
  static constexpr int highest_in_place = 5;

  Tables tables;
  odeint::WeightedSum input;
  double* input_out;  ///< where the sum is stored as well, or null
  double* out;
  StageTime time;
  int width_log2;
  int most_slots;  ///< in one block
  int backward;    ///< blocks start at the far end, where the launch before left its data in L2

  [[nodiscard]] LOCKSTEP_HD int width() const { return 1 << width_log2; }
  /// Whole rows of them.
  [[nodiscard]] int threads() const { return max_threads / width() * width(); }
  [[nodiscard]] LOCKSTEP_HD int bundles() const { return Cubic ? 1 : tables.group_count; }
  /// Rows of nodal values: for each order, pair of nodes and side.
  [[nodiscard]] LOCKSTEP_HD int nodal_rows() const {
    return Cubic ? tables.latitudes.orders() * tables.latitudes.pairs * tables.latitudes.sides() : 0;
  }
  [[nodiscard]] LOCKSTEP_HD bool in_place() const { return tables.latitudes.highest <= highest_in_place; }
  [[nodiscard]] LOCKSTEP_HD int blocks() const {
    return (((tables.points - 1) >> width_log2) + 1) * bundles();
  }
  [[nodiscard]] std::size_t shared_bytes() const {
    const std::size_t rows = (tables.spin != 0 ? 2 : 1) * most_slots + (in_place() ? 1 : 2) * nodal_rows();
    return sizeof(Value) * (most_slots * (width() + std::size_t{4}) + rows * width());
  }

  template <class Block>
  LOCKSTEP_HD void operator()(Block& block) const {
#ifdef __CUDA_ARCH__
    // The sizes up to l_max = 5. As constants they save much of the arithmetic on addresses.
    if (Cubic && width_log2 == 4 && tables.latitudes.pairs == 4) {
      FusedRhs known = *this;
      known.width_log2 = 4;
      known.tables.latitudes.pairs = known.tables.latitudes.pitch = 4;
      return known.run(block);
    }
#endif
    run(block);
  }

 private:
  template <class Block>
  LOCKSTEP_HD void run(Block& block) const {
    const Tile tile = make_tile(block.index(), block.template shared<Value>());
    // Each thread keeps its column and takes every so many rows.
    const auto each = [&](int thread, int rows, auto body) {
      const int column = thread & (width() - 1);
      if (tile.start + column >= tables.points) return;
      for (int row = thread >> width_log2; row < rows; row += block.threads() >> width_log2)
        body(row, column);
    };
    block.phase([&](int thread) {
      with_constant<1, odeint::WeightedSum::max_terms>(static_cast<int>(input.terms), [&](auto terms) {
        prefetch<terms.value>(tile, thread, block.threads());
        each(thread, tile.slots, [&](int row, int column) { load_point<terms.value>(tile, row, column); });
      });
      for (int item = thread; item < 4 * tile.slots; item += block.threads())
        load_halo(tile, item / 4, item % 4);
    });
    block.phase([&](int thread) {
      each(thread, tile.slots, [&](int row, int column) { differentiate(tile, row, column); });
      if constexpr (Cubic)
        each(thread, tables.latitudes.orders(), [&](int row, int column) { synthesize(tile, row, column); });
    });
    if constexpr (Cubic) {
      block.phase([&](int thread) {
        each(thread, node_count(), [&](int row, int column) { square(tile, row, column); });
      });
      block.phase([&](int thread) {
        each(thread, tile.slots, [&](int row, int column) { project(tile, row, column); });
      });
    }
    block.phase([&](int thread) {
      each(thread, tile.slots, [&](int row, int column) { assemble(tile, row, column); });
    });
  }

  struct Tile {
    int start, first_slot, slots;
    Value* u;  ///< with two points of halo on each side; later Q
    Value* pi;
    Value* f;        ///< takes the place of Pi when s = 0
    Value* nodal;    ///< u at the nodes
    Value* squared;  ///< u^2 there
  };

  LOCKSTEP_HD Tile make_tile(int block, Value* shared) const {
    if (backward != 0) block = blocks() - 1 - block;
    // The groups of one stretch of grid are neighbours in the launch, so their coefficients stay in L2.
    const Group& group = tables.groups[block % bundles()];
    Tile tile{block / bundles() * width(), group.first_slot, Cubic ? tables.slot_count : group.size};
    const int slot_values = most_slots * width();
    tile.u = shared;
    tile.pi = tile.u + (slot_values + 4 * most_slots);
    tile.f = tile.pi + (tables.spin != 0 ? slot_values : 0);
    tile.nodal = tile.f + slot_values;
    tile.squared = tile.nodal + (in_place() ? 0 : at(nodal_rows(), 0));
    return tile;
  }

  [[nodiscard]] LOCKSTEP_HD int at(int row, int column) const { return (row << width_log2) + column; }
  [[nodiscard]] LOCKSTEP_HD int u_at(int row, int column) const { return at(row, column) + 4 * row + 2; }
  /// The northern nodes, then any southern ones.
  [[nodiscard]] LOCKSTEP_HD int node_count() const {
    return tables.latitudes.pairs * tables.latitudes.sides();
  }
  [[nodiscard]] LOCKSTEP_HD int node_at(int order_index, int node, int column) const {
    return at(order_index * node_count() + node, column);
  }
  [[nodiscard]] LOCKSTEP_HD Value input_at(std::int64_t index) const {
    return {input(index), input(index + tables.pitch)};
  }

  /// Prefetches the whole tile at once, which a thread has too few registers to do with loads.
  template <int Terms>
  LOCKSTEP_HD void prefetch(const Tile& tile, int thread, int threads) const {
    const int lines_log2 = width_log2 > 4 ? width_log2 - 4 : 0;  // of 16 doubles
    for (int item = thread; item < (4 * tile.slots) << lines_log2; item += threads) {
      const int row = item >> lines_log2;
      const int point = tile.start + 16 * (item - (row << lines_log2));
      if (point >= tables.points) continue;
      const int first =
          row < 2 * tile.slots ? tile.first_slot : tile.first_slot + tables.slot_count - tile.slots;
      LOCKSTEP_UNROLL
      for (int k = 0; k < Terms; ++k)
        prefetch_to_l2(input.term[k] + (tables.u(first) + row * tables.pitch + point));
    }
  }

  LOCKSTEP_HD void load_halo(const Tile& tile, int row, int which) const {
    const int filled = tables.points - tile.start < width() ? tables.points - tile.start : width();
    const int column = which < 2 ? which - 2 : filled + which - 2;
    const std::int64_t u = tables.u(tile.first_slot + row);
    tile.u[u_at(row, column)] =
        with_ghosts(tile.start + column, tables.points, [&](int i) { return input_at(u + i); });
  }

  template <int Terms>
  LOCKSTEP_HD void load_point(const Tile& tile, int row, int column) const {
    const int slot = tile.first_slot + row;
    const int i = tile.start + column;
    const auto sum = [&](std::int64_t index) {
      return Value{input.template of<Terms>(index), input.template of<Terms>(index + tables.pitch)};
    };
    const Value u = sum(tables.u(slot) + i);
    const Value pi = sum(tables.pi(slot) + i);
    tile.u[u_at(row, column)] = u;
    tile.pi[at(row, column)] = pi;
    if (input_out == nullptr) return;
    store(tables, input_out + tables.u(slot), i, u);
    store(tables, input_out + tables.pi(slot), i, pi);
  }

  LOCKSTEP_HD void differentiate(const Tile& tile, int row, int column) const {
    const int i = tile.start + column;
    const Slot slot = tables.slots[tile.first_slot + row];
    const int m = tables.groups[slot.group].m;
    const bool spin = !Cubic && tables.spin != 0;
    const auto table = [&](int index) { return tables.row(index)[i]; };
    const Value* center = tile.u + u_at(row, column);
    const Stencil<Value> u{center[-2], center[-1], center[0], center[1], center[2]};
    const Value pi = tile.pi[at(row, column)];
    tile.f[at(row, column)] = force(spin, Radial<double>::load(spin, m, table),
                                    potential(slot.angular, m, table), u.second(), u.first(), u.center, pi);
    store(tables, out + tables.u(tile.first_slot + row), i,
          tables.damped() ? damped_velocity(tables, u, pi) : pi);
  }

  /// One order at every node, four pairs at a time.
  LOCKSTEP_HD void synthesize(const Tile& tile, int order_index, int column) const {
    const Latitudes& latitudes = tables.latitudes;
    for (int first = 0; first < latitudes.pairs; first += 4) {
      const auto sum = [&](int parity) {
        return sum_at_nodes(tables, latitudes.groups[2 * order_index + parity], first,
                            [&](int slot) { return tile.u[u_at(slot, column)]; });
      };
      const auto keep = [&](int node, const Complex<FourNodes>& values) {
        LOCKSTEP_UNROLL
        for (int lane = 0; lane < 4; ++lane) {
          if (first + lane < latitudes.pairs)
            tile.nodal[node_at(order_index, node + lane, column)] = {values.re[lane], values.im[lane]};
        }
      };
      const Complex<FourNodes> even = sum(0);
      if (latitudes.symmetric != 0) {
        keep(first, even);
      } else {
        const Complex<FourNodes> odd = sum(1);
        keep(first, mirror(even, 1.0, odd));
        keep(first + latitudes.pairs, mirror(even, -1.0, odd));
      }
    }
  }

  LOCKSTEP_HD void square(const Tile& tile, int node, int column) const {
    const Latitudes& latitudes = tables.latitudes;
    const auto load = [&](int k) { return tile.nodal[node_at(k, node, column)]; };
    const auto keep = [&](int k, const Value& value) { tile.squared[node_at(k, node, column)] = value; };
    if (in_place()) return square_node<highest_in_place>(latitudes, load, keep);
    for (int k = 0; k < latitudes.orders(); ++k) {
      keep(k, half_square(latitudes.lowest + k, latitudes.lowest, latitudes.highest,
                          [&](int order) { return load(order - latitudes.lowest); }));
    }
  }

  LOCKSTEP_HD void project(const Tile& tile, int slot, int column) const {
    const Latitudes& latitudes = tables.latitudes;
    const Group& group = tables.groups[tables.slots[slot].group];
    const Value* north = tile.squared + node_at(latitudes.order_index(group.m), 0, column);
    const double side = group.parity == 0 ? 1.0 : -1.0;
    const auto folded = [&](int j) {
      return latitudes.symmetric != 0 ? north[at(j, 0)]
                                      : mirror(north[at(j, 0)], side, north[at(j + latitudes.pairs, 0)]);
    };
    tile.u[u_at(slot, column)] = dot(
        latitudes.pairs, [&](int j) { return latitudes.projections[slot * latitudes.pitch + j]; }, folded);
  }

  LOCKSTEP_HD void assemble(const Tile& tile, int row, int column) const {
    const int i = tile.start + column;
    const int slot = tile.first_slot + row;
    const Group group = tables.groups[tables.slots[slot].group];
    const int member = slot - group.first_slot;
    const int first = row - member;
    const auto table = [&](int index) { return tables.row(index)[i]; };
    const auto w = [&](int k) { return table(group.w_row + packed(member, k)); };
    const auto f = [&](int k) { return tile.f[at(first + k, column)]; };
    const auto q = [&](int k) { return tile.u[u_at(first + k, column)]; };
    // `dot` of both, with each weight loaded once.
    Value sum = w(0) * f(0);
    Value coupled = Cubic ? w(0) * q(0) : Value{};
#ifdef __CUDA_ARCH__
#pragma unroll(Cubic ? 1 : 4)
#endif
    for (int k = 1; k < group.size; ++k) {
      sum = fma(w(k), f(k), sum);
      if constexpr (Cubic) coupled = fma(w(k), q(k), coupled);
    }
    if constexpr (Cubic) {
      sum = add_cubic(sum, table(RadialRow::cubic_outer), table(RadialRow::cubic_inner), q(member), coupled);
    } else if (tables.spin != 0) {
      sum = add_spin_coupling(
          sum, group.size, [&](int k) { return table(group.x_row + packed(member, k)); },
          [&](int k) { return tile.pi[at(first + k, column)]; });
    }
    for (int k = 0; k < group.sources; ++k) {
      const SourceTerm& source = tables.sources[group.first_source + k];
      if (source.slot == slot) sum.re = add_source(sum.re, tables, source, i, time());
    }
    store(tables, out + tables.pi(slot), i, sum);
  }
};

}  // namespace lockstep::teukolsky
