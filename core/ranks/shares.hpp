// Fields that are cut along their rows, with each rank's share on that rank. All of this is collective, and
// only `gather` has any rank hold more than two shares of one row.
#pragma once

#include <functional>

#include <lockstep/core/field.hpp>
#include <lockstep/core/ranks/ranks.hpp>

namespace lockstep {

/// One rank's share of one row.
struct Piece {
  std::size_t field, row;
  std::size_t first;  ///< its first value's index in the whole row
  std::span<const double> values;
  std::span<const std::byte> bytes{};  ///< in their place, for a type that is not stored as doubles
};

/// Rank 0 visits the pieces in the order of the whole. A row that is empty, as it must be on all ranks
/// alike, has none. A field that has `bytes` or a snapshot is on one rank alone.
void for_each_piece(const Ranks& ranks, const Fields& share, const std::function<void(const Piece&)>& visit);

/// The `row_values` of the whole of `share`.
std::size_t whole_row_values(const Ranks& ranks, const Field& share);

/// The whole on rank 0, and nothing on the others.
Fields gather(const Ranks& ranks, const Fields& share);

/// The `state_hash` of the whole, on every rank.
std::string state_hash(const Ranks& ranks, const Fields& share);

/// The first NaN or infinity of the whole.
struct NotFinite {
  std::size_t field, row, index;
  double value;

  /// "u, (l, m) = (2, 1), point 17, real part is nan"
  [[nodiscard]] std::string describe(const Fields& fields) const;
};
enum class BadValues { not_finite, nan };
std::optional<NotFinite> find_not_finite(const Ranks& ranks, const Fields& share,
                                         BadValues bad_values = BadValues::not_finite);

/// For a field whose rows are whole, each on one rank and empty on the others: moves them all to rank 0.
void collect_rows(const Ranks& ranks, Field& field);

}  // namespace lockstep
