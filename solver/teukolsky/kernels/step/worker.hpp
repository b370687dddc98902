// One thread of the fused step. It keeps the `Size` modes of one group, at `width` neighbouring points, in
// registers from the first stage of a launch to the last. schedule.hpp puts its phases in order.
#pragma once

#include <lockstep/solver/teukolsky/kernels/step/exchange.hpp>
#include <lockstep/solver/teukolsky/kernels/step/nodes.hpp>
#include <lockstep/solver/teukolsky/kernels/step/unknowns.hpp>

namespace lockstep::teukolsky {

template <class Variant, int Size>
class Worker {
  static constexpr bool spin = Variant::traits.spin;
  static constexpr bool cubic = Variant::traits.cubic;
  static constexpr bool damping = Variant::traits.damping;
  static constexpr bool adaptive = Variant::traits.adaptive;
  static constexpr bool shelved = Variant::traits.has_shelves();
  static constexpr int width = Variant::traits.lanes(Size);

  using Real = Lanes<width>;
  using Value = Complex<Real>;
  using Values = std::array<Value, Size>;

 public:
  /// Loads the state and the coefficients.
  LOCKSTEP_HD Worker(const StepArgs& args, const ThreadPosition& position, double* shared)
      : Worker(args, position, shared,
               {args.columns, width, cubic ? args.rows : Size, args.tables.latitudes}) {}

  [[nodiscard]] LOCKSTEP_HD const Tile& tile() const { return column_.tile(); }

  LOCKSTEP_HD void publish(int copy) const {
    LOCKSTEP_UNROLL
    for (int k = 0; k < Size; ++k) exchange_.publish(copy, k, u_[k]);
  }

  LOCKSTEP_HD void fill_ghosts(int copy) const {
    exchange_.fill_ghosts(copy, Size, args_.columns, tile(), args_.tables.points);
  }

  /// In a sweep: the first thread that needs the ghosts of an end takes both.
  [[gnu::noinline, gnu::cold]] void fill_own_ghosts(int copy) const {
    for (int which = 0; which < 4; ++which) {
      const int first_user = which < 2 ? 0 : args_.tables.points - 2;
      if (first_user < column_.point() || first_user >= column_.point() + width) continue;
      for (int part = 0; part < 2 * Size; ++part)
        exchange_.fill_ghost(which, part, copy, tile(), args_.tables.points);
    }
  }

  /// In a sweep: prefetches what a thread a little further on will load and store. There are more rows than a
  /// CPU's own prefetcher follows.
  void prefetch() const {
    const Tables& tables = args_.tables;
    const std::int64_t ahead = std::min<std::int64_t>(column_.point() + 32, tables.pitch - 1);
    for (const std::int64_t field : {tables.u(group_.first_slot), tables.pi(group_.first_slot)}) {
      for (int part = 0; part < 2 * Size; ++part) {
        __builtin_prefetch(args_.in + field + part * tables.pitch + ahead, 0, 2);
        __builtin_prefetch(args_.out + field + part * tables.pitch + column_.point(), 1, 2);
      }
    }
    for (int k = 0; k < packed_size(Size) * (spin ? 2 : 1); ++k)
      __builtin_prefetch(tables.row(group_.w_row + k) + ahead, 0, 2);
  }

  /// A ghost may lie in one of the thread's own lanes.
  LOCKSTEP_HD void take_ghosts(int copy) {
    LOCKSTEP_UNROLL
    for (int k = 0; k < (width > 1 ? Size : 0); ++k) u_[k] = exchange_.center(copy, k);
  }

  /// A whole stage, without the cubic term.
  LOCKSTEP_HD void linear_stage(int step, int stage) {
    Values slope = advance_u(stage);
    advance_pi(step, stage, slope);
  }

  LOCKSTEP_HD void clear_nodes() const { nodes_.clear(band_, args_.bands); }

  LOCKSTEP_HD void synthesize() const {
    const Latitudes& at = args_.tables.latitudes;
    nodes_.template synthesize<Size>(at, nodes_.place_of(at.order_index(group_.m), group_.parity),
                                     at.harmonics + group_.first_slot * at.pitch,
                                     [&](int k) { return u_[k]; });
  }

  void square() const {
    call_square<Variant::traits.highest_order>(nodes_, args_.tables.latitudes, band_, args_.bands);
  }

  /// With the cubic term, which only a CPU gives to this worker, a stage has two halves, and the squares are
  /// made between them.
  LOCKSTEP_HD void begin_cubic_stage(int stage) { slope_ = advance_u(stage); }

  LOCKSTEP_HD void end_cubic_stage(int step, int stage) {
    const Latitudes& at = args_.tables.latitudes;
    const Values q =
        nodes_.template project<Size>(at, nodes_.place_of(at.order_index(group_.m), group_.parity),
                                      at.projections + group_.first_slot * at.pitch);

    LOCKSTEP_UNROLL
    for (int l = 0; l < Size; ++l) slope_[l] = add_cubic(slope_[l], cubic_[0], cubic_[1], q[l], couple(l, q));
    advance_pi(step, stage, slope_);
    synthesize();
  }

  LOCKSTEP_HD void sample_probes(int steps) const { column_.sample_probes(steps, modes()); }
  LOCKSTEP_HD void store() const { column_.store(group_.first_slot == 0, modes()); }

 private:
  LOCKSTEP_HD Worker(const StepArgs& args, const ThreadPosition& position, double* shared,
                     const SharedLayout& layout)
      : args_(args),
        group_(args.tables.groups[position.band]),
        band_(position.band),
        column_(args, Tile::at(position.tile, args.tables.points, layout.width, args.halo, width),
                position.column),
        exchange_(shared, layout.u.from_row(cubic ? group_.first_slot : 0), position.column),
        nodes_(layout, shared, position.column) {
    LOCKSTEP_UNROLL
    for (int k = 0; k < Size; ++k) column_.load(group_.first_slot + k, u_[k], pi_[k]);
    load_coefficients();
    if constexpr (shelved) {
      constexpr ShelfLayout shelves(Size, width);
      double* first = shared + (layout.size() + position.column * shelves.thread_pitch);
      u_.use_shelf(first);
      pi_.use_shelf(first + shelves.shelf);
    }
  }

  [[nodiscard]] LOCKSTEP_HD auto modes() const {
    return [this](auto body) {
      LOCKSTEP_UNROLL
      for (int k = 0; k < Size; ++k) body(group_.first_slot + k, u_[k], pi_[k]);
    };
  }

  LOCKSTEP_HD void load_coefficients() {
    const auto row = [&](int index) { return column_.table(index); };
    radial_ = Radial<Real>::load(spin, group_.m, row);
    if constexpr (cubic) cubic_ = {row(RadialRow::cubic_outer), row(RadialRow::cubic_inner)};
    LOCKSTEP_UNROLL
    for (int k = 0; k < Size; ++k)
      v_[k] = potential(args_.tables.slots[group_.first_slot + k].angular, group_.m, row);
    LOCKSTEP_UNROLL
    for (int k = 0; k < packed_size(Size); ++k) {
      w_[k] = row(group_.w_row + k);
      if constexpr (spin) x_[k] = row(group_.x_row + k);
    }
  }

  /// Row `l` of W, applied.
  [[nodiscard]] LOCKSTEP_HD Value couple(int l, const Values& values) const {
    return dot(
        Size, [&](int k) { return w_[packed(l, k)]; }, [&](int k) { return values[k]; });
  }

  /// Moves u on and publishes it. Returns the linear part of dPi/dt.
  LOCKSTEP_HD Values advance_u(int stage) {
    Values f;
    Values slope;
    LOCKSTEP_UNROLL
    for (int k = 0; k < Size; ++k) {
      const Stencil<Value> u = exchange_.stencil(stage & 1, k, u_[k]);
      const Value& pi = pi_[k];
      f[k] = force(spin, radial_, v_[k], u.second(), u.first(), u.center, pi);
      slope[k] = damping && args_.tables.damped() ? damped_velocity(args_.tables, u, pi) : pi;
    }
    u_.advance(args_, column_, group_.first_slot, stage, slope);
    if (!adaptive || stage < odeint::Tableau::stages) publish((stage + 1) & 1);
    LOCKSTEP_UNROLL
    for (int l = 0; l < Size; ++l) {
      slope[l] = couple(l, f);
      if constexpr (spin) {
        slope[l] = add_spin_coupling(
            slope[l], Size, [&](int k) { return x_[packed(l, k)]; }, [&](int k) { return pi_[k]; });
      }
    }
    return slope;
  }

  LOCKSTEP_HD void advance_pi(int step, int stage, Values& slope) {
    LOCKSTEP_ROLLED
    for (int index = 0; Variant::traits.sources && index < group_.sources; ++index) {
      const SourceTerm source = args_.tables.sources[group_.first_source + index];
      // Registers cannot be indexed, so the mode is picked out and put back.
      Real sum = slope[0].re;
      LOCKSTEP_UNROLL
      for (int k = 1; k < Size; ++k) sum = source.slot == group_.first_slot + k ? slope[k].re : sum;
      sum = column_.with_source(sum, source, step, stage);
      LOCKSTEP_UNROLL
      for (int k = 0; k < Size; ++k) slope[k].re = source.slot == group_.first_slot + k ? sum : slope[k].re;
    }
    pi_.advance(args_, column_, args_.tables.slot_count + group_.first_slot, stage, slope);
  }

  Unknowns<width, Size, adaptive, shelved> u_, pi_;
  std::array<Value, cubic ? Size : 0> slope_;
  Radial<Real> radial_;
  std::array<Real, cubic ? 2 : 0> cubic_;
  std::array<Real, Size> v_;
  std::array<Real, packed_size(Size)> w_;
  std::array<Real, spin ? packed_size(Size) : 0> x_;

  const StepArgs& args_;
  Group group_;
  int band_;
  Column<width, adaptive> column_;
  Exchange<width> exchange_;
  Nodes<width> nodes_;
};

}  // namespace lockstep::teukolsky
