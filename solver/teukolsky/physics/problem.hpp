#pragma once

#include <mutex>

#include <lockstep/core/buffer.hpp>
#include <lockstep/core/field.hpp>
#include <lockstep/core/plan.hpp>
#include <lockstep/core/snapshot.hpp>
#include <lockstep/solver/odeint/weighted_sum.hpp>
#include <lockstep/solver/teukolsky/output/state_file.hpp>
#include <lockstep/solver/teukolsky/output/storage.hpp>
#include <lockstep/solver/teukolsky/physics/case.hpp>
#include <lockstep/solver/teukolsky/physics/tables.hpp>

namespace lockstep::teukolsky {

/// The most steps in one launch of the fused step.
inline constexpr int longest_launch = 16;

/// One rank's slab of a case, laid out for the kernels. Nothing here grows with the grid until a run asks for
/// it, but an `initial_state`.
class Problem {
 public:
  /// Throws `InputError` if the grid is too short for the ranks, which must outlive it.
  explicit Problem(Case spec, const Ranks& ranks = Ranks::alone());

  [[nodiscard]] const Case& spec() const { return spec_; }
  [[nodiscard]] const Ranks& ranks() const { return ranks_; }
  [[nodiscard]] const Slab& slab() const { return slab_; }
  /// How many points to each side one step reads.
  [[nodiscard]] int reach() const;
  /// The steps that the halo allows between two exchanges.
  [[nodiscard]] int halo_steps() const;
  /// Makes `arrays`, which are laid out as states, good for `steps` steps. Alone, the plan is empty.
  [[nodiscard]] Plan refresh_halo(int steps, const std::vector<Array<double>>& arrays) const;

  [[nodiscard]] const std::vector<Slot>& slots() const { return slots_; }
  /// The largest first.
  [[nodiscard]] const std::vector<Group>& groups() const { return groups_; }
  /// In the order of their slots, and then of the case.
  [[nodiscard]] const std::vector<SourceTerm>& sources() const { return sources_; }
  [[nodiscard]] Mode mode(int slot) const { return Mode::at(slots_[slot].mode_index); }

  /// The sizes and flags of `Tables`, with null pointers.
  [[nodiscard]] const Tables& outline() const { return outline_; }
  [[nodiscard]] odeint::Layout state_layout() const;
  [[nodiscard]] Storage storage() const;
  [[nodiscard]] int table_rows() const { return table_rows_; }
  /// The first row of source `index` of the case.
  [[nodiscard]] static int source_row(std::size_t index) {
    return RadialRow::count + 2 * static_cast<int>(index);
  }

  /// The tables at one place, and the ranges that keep them alive.
  struct Placed {
    Tables tables;
    std::vector<Range> ranges;
  };
  /// Computed on the first call for each place, and shared by the runs there.
  [[nodiscard]] const Placed& placed(Place place) const;
  /// The state at step 0, in the layout of `Tables::u`. Computed on the first call.
  [[nodiscard]] const std::vector<double>& initial_state() const;
  void write_initial_state(Strategy& strategy, const Range& to) const;
  /// Of what was read from the case's `initial_state`; empty if it has none.
  [[nodiscard]] std::string initial_state_hash() const { return from_file_ ? from_file_->hash : ""; }

  /// Between that layout and the one that files and hashes use, which has only the owned points.
  [[nodiscard]] Fields to_fields(const std::vector<double>& state) const {
    return storage().to_fields(spec_.equation, state);
  }
  [[nodiscard]] std::vector<double> from_fields(const Fields& fields) const {
    return storage().from_fields(fields);
  }

 private:
  void lay_out(const std::vector<Mode>& excited);

  Case spec_;
  const Ranks& ranks_;
  Slab slab_;
  std::optional<StoredState> from_file_;
  std::vector<Slot> slots_;
  std::vector<Group> groups_;
  std::vector<SourceTerm> sources_;
  Tables outline_{};
  int table_rows_ = 0;

  mutable std::mutex lazy_;
  mutable std::array<std::optional<Placed>, 2> placed_;
  mutable std::vector<double> initial_state_;
  mutable KeptStart start_;  ///< on the GPU, for all runs
};

}  // namespace lockstep::teukolsky
