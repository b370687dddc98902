// One thread of the fused step with the cubic term, up to l_max = 5. All groups of a point meet at every
// stage, so the slowest sets the pace and the largest sets the registers of all. Here each thread holds three
// modes instead of one group, and all run the same code but for the few sums that depend on the shape.
#pragma once

#include <lockstep/solver/teukolsky/kernels/step/exchange.hpp>
#include <lockstep/solver/teukolsky/kernels/step/links.hpp>
#include <lockstep/solver/teukolsky/kernels/step/nodes.hpp>
#include <lockstep/solver/teukolsky/kernels/step/unknowns.hpp>

namespace lockstep::teukolsky {

/// An idle place computes on a copy of the first, and nothing comes of it.
template <class Variant>
class TrioWorker {
  static constexpr int columns = Trio::columns;
  static constexpr int highest_order = Variant::traits.highest_order;
  static constexpr int size = 3;
  static constexpr int items = 2 * size * Link::items_per_row;
  static constexpr int unlinked = -1;

  using Real = Lanes<1>;
  using Value = Complex<Real>;
  using Values = std::array<Value, size>;

 public:
  LOCKSTEP_HD TrioWorker(const StepArgs& args, const ChainPosition& position, double* shared)
      : TrioWorker(args, position, shared, {columns, 1, args.rows, latitudes(args)}) {}

  [[nodiscard]] LOCKSTEP_HD const Tile& tile() const { return column_.tile(); }

  LOCKSTEP_HD void publish(int copy) const {
    LOCKSTEP_UNROLL
    for (int k = 0; k < size; ++k) exchange_.publish(copy, k, u_[k]);
  }

  /// A warp moves the edges of its own rows, one item a lane. Exchange e moves copy e % 2.
  LOCKSTEP_HD void send(int exchange) const {
    if (pad_ != unlinked) link(exchange).send(item(), pad(exchange)[side() == 0 ? 2 : -2]);
  }
  LOCKSTEP_HD void peek(int exchange) { letter_ = pad_ != unlinked ? link(exchange).peek(item()) : Letter{}; }
  LOCKSTEP_HD void receive(int exchange) const {
    if (pad_ != unlinked) *pad(exchange) = link(exchange).receive(item(), letter_);
  }

  LOCKSTEP_HD void fill_ghosts(int copy) const {
    exchange_.fill_ghosts(copy, size, columns, tile(), args_.tables.points);
  }
  LOCKSTEP_HD void clear_nodes() const { nodes_.clear(band_, args_.bands); }

  /// With half the nodes, the constant cache serves these weights faster than shared memory does.
  LOCKSTEP_HD void synthesize() const {
    const double* weights = Variant::traits.symmetric ? trio().harmonics.data() : weights_;
    each_group([&](auto first, auto count) {
      if (first.value >= live_) return;
      nodes_.template synthesize<count.value>(latitudes(args_), place(first.value),
                                              weights + first.value * Trio::pairs,
                                              [&](int k) { return u_[first.value + k]; });
    });
  }

  LOCKSTEP_HD void square() const {
    nodes_.template square<highest_order>(latitudes(args_), band_, args_.bands);
  }

  /// u is read back from shared memory, which frees its registers for the squares.
  LOCKSTEP_HD void begin_cubic_stage(int stage) {
    Values velocity;
    LOCKSTEP_UNROLL
    for (int k = 0; k < size; ++k) {
      u_[k] = exchange_.center(stage & 1, k);
      const Stencil<Value> u = exchange_.stencil(stage & 1, k, u_[k]);
      velocity[k] = pi_[k];
      f_[k] = force(false, {drift_, 0.0, 0.0, t_im_[k]}, v_[k], u.second(), u.first(), u.center, velocity[k]);
    }
    u_.advance(args_, column_, 0, stage, velocity);
    publish((stage + 1) & 1);
  }

  LOCKSTEP_HD void end_cubic_stage(int /*step*/, int stage) {
    Values slope;
    each_group([&](auto first, auto count) {
      const auto q = nodes_.template project<count.value>(latitudes(args_), place(first.value),
                                                          weights_ + (size + first.value) * Trio::pairs);
      LOCKSTEP_UNROLL
      for (int l = 0; l < count.value; ++l) {
        const auto w = [&](int k) { return w_[packed(first.value + l, first.value + k)]; };
        slope[first.value + l] =
            add_cubic(dot(count.value, w, [&](int k) { return f_[first.value + k]; }), outer_, inner_, q[l],
                      dot(count.value, w, [&](int k) { return q[k]; }));
      }
    });
    pi_.advance(args_, column_, 0, stage, slope);
    synthesize();
  }

  LOCKSTEP_HD void sample_probes(int steps) const { column_.sample_probes(steps, modes()); }
  LOCKSTEP_HD void store() const { column_.store(trio().slots[0] == 0, modes()); }

 private:
  LOCKSTEP_HD TrioWorker(const StepArgs& args, const ChainPosition& position, double* shared,
                         const SharedLayout& layout)
      : args_(args),
        band_(warp_uniform(position.thread / columns)),
        lane_(position.thread % columns),
        first_size_(trio().first_size),
        live_(trio().live),
        column_(args, position.portion(args).tile, lane_),
        exchange_(shared, layout.u.from_row(size * band_), lane_),
        position_(position),
        shared_(shared),
        copy_pitch_(layout.u.copy_pitch),
        nodes_(layout, shared, lane_),
        weights_(shared + layout.size() + band_ * Trio::weights) {
    if (lane_ < items && position.portion(args).linked[side()])
      pad_ = Link::pad_of_item(layout.u, 0, tile().width, side(), item());
    const Tables& tables = args.tables;
    if (lane_ < Trio::weights) {
      const auto weight = [&](const double* table, int k) {
        return table[trio().slots[k] * Trio::pairs + lane_ % Trio::pairs];
      };
      weights_[lane_] = lane_ < size * Trio::pairs
                            ? weight(tables.latitudes.harmonics, lane_ / Trio::pairs)
                            : weight(tables.latitudes.projections, lane_ / Trio::pairs - size);
    }
    const auto row = [&](int index) { return column_.table(index); };
    LOCKSTEP_UNROLL
    for (int k = 0; k < size; ++k) column_.load(trio().slots[k], u_[k], pi_[k]);
    outer_ = row(RadialRow::cubic_outer);
    inner_ = row(RadialRow::cubic_inner);
    LOCKSTEP_UNROLL
    for (int k = 0; k < size; ++k) {
      const Slot slot = tables.slots[trio().slots[k]];
      const Group group = tables.groups[slot.group];
      const Radial<Real> radial = Radial<Real>::load(false, group.m, row);
      drift_ = radial.drift;
      t_im_[k] = radial.t_im;
      v_[k] = potential(slot.angular, group.m, row);
      // Entries between different groups are never used.
      LOCKSTEP_UNROLL
      for (int j = 0; j <= k; ++j) w_[packed(k, j)] = row(group.w_row + (k < first_size_ ? packed(k, j) : 0));
    }
  }

  /// With what the variant knows as constants.
  LOCKSTEP_HD static Latitudes latitudes(const StepArgs& args) {
    Latitudes at = args.tables.latitudes;
    at.pairs = at.pitch = Trio::pairs;
    at.symmetric = Variant::traits.symmetric ? 1 : 0;
    if (Variant::traits.one_sign) at.lowest = 1;
    return at;
  }

  [[nodiscard]] LOCKSTEP_HD const Trio& trio() const {
    return static_cast<const TrioArgs&>(args_).trios[band_];
  }
  [[nodiscard]] LOCKSTEP_HD NodalPlace place(int k) const {
    return nodes_.place_of(trio().order_indices[k], trio().parities[k]);
  }

  [[nodiscard]] LOCKSTEP_HD int side() const { return unhoisted(lane_) & 1; }
  [[nodiscard]] LOCKSTEP_HD int item() const { return (unhoisted(band_) * items + lane_) >> 1; }
  [[nodiscard]] LOCKSTEP_HD Link link(int exchange) const { return {args_, position_, side(), exchange}; }
  [[nodiscard]] LOCKSTEP_HD double* pad(int exchange) const {
    return shared_ + (pad_ + (exchange & 1) * copy_pitch_);
  }

  /// Calls `body(first, count)`, both as constants, for the places of each group.
  template <class Body>
  LOCKSTEP_HD void each_group(Body body) const {
    with_constant<1, size>(first_size_, [&](auto count) {
      body(std::integral_constant<int, 0>(), count);
      if constexpr (count.value < 2) body(std::integral_constant<int, 1>(), std::integral_constant<int, 1>());
      if constexpr (count.value < 3) body(std::integral_constant<int, 2>(), std::integral_constant<int, 1>());
    });
  }

  [[nodiscard]] LOCKSTEP_HD auto modes() const {
    return [this](auto body) {
      LOCKSTEP_UNROLL
      for (int k = 0; k < size; ++k) {
        if (k < live_) body(trio().slots[k], u_[k], pi_[k]);
      }
    };
  }

  Unknowns<1, size, false> u_, pi_;
  Values f_;
  Real drift_, outer_, inner_;
  std::array<Real, size> t_im_, v_;
  std::array<Real, packed_size(size)> w_;

  const StepArgs& args_;
  int band_, lane_, first_size_, live_;
  Column<1, false> column_;
  Exchange<1> exchange_;
  ChainPosition position_;
  double* shared_;
  int copy_pitch_;
  int pad_ = unlinked;  ///< where the item that this lane receives goes
  Letter letter_{};
  Nodes<1> nodes_;
  double* weights_;
};

}  // namespace lockstep::teukolsky
