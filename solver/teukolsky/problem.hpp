#pragma once

#include <mutex>

#include <lockstep/core/buffer.hpp>
#include <lockstep/core/field.hpp>
#include <lockstep/solver/odeint/weighted_sum.hpp>
#include <lockstep/solver/teukolsky/case.hpp>
#include <lockstep/solver/teukolsky/tables.hpp>

namespace lockstep::teukolsky {

/// A case, laid out for the kernels. Nothing here grows with the grid until a run asks for it.
class Problem {
 public:
  explicit Problem(Case spec);

  [[nodiscard]] const Case& spec() const { return spec_; }
  [[nodiscard]] const std::vector<Slot>& slots() const { return slots_; }
  /// The largest first.
  [[nodiscard]] const std::vector<Group>& groups() const { return groups_; }
  /// In the order of their slots, and then of the case.
  [[nodiscard]] const std::vector<SourceTerm>& sources() const { return sources_; }
  [[nodiscard]] Mode mode(int slot) const { return Mode::at(slots_[slot].mode_index); }

  /// The sizes and flags of `Tables`, with null pointers.
  [[nodiscard]] const Tables& outline() const { return outline_; }
  [[nodiscard]] odeint::Layout state_layout() const;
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
  /// Of what was read from the case's `initial_state`; empty if it has none.
  [[nodiscard]] std::string initial_state_hash() const { return from_file_ ? state_hash(*from_file_) : ""; }

  /// Between that layout and the one that files and hashes use.
  [[nodiscard]] Fields to_fields(const std::vector<double>& state) const;
  [[nodiscard]] std::vector<double> from_fields(const Fields& fields) const;

 private:
  void lay_out(const std::vector<Mode>& excited);

  Case spec_;
  std::optional<Fields> from_file_;
  std::vector<Slot> slots_;
  std::vector<Group> groups_;
  std::vector<SourceTerm> sources_;
  Tables outline_{};
  int table_rows_ = 0;

  mutable std::mutex lazy_;
  mutable std::array<std::optional<Placed>, 2> placed_;
  mutable std::vector<double> initial_state_;
};

}  // namespace lockstep::teukolsky
