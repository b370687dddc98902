// A state as it is compared, hashed and stored, free of any strategy's layout.
#pragma once

#include <cmath>
#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <lockstep/core/buffer.hpp>
#include <lockstep/core/portable.hpp>

namespace lockstep {

class Snapshot;

/// A floating-point value agrees with the reference's if they differ by at most
/// `absolute + relative * |reference|`.
struct Tolerance {
  double relative = 0;
  double absolute = 0;

  /// 1 at the limit. It is NaN or infinite where one value is, and the other is not the same.
  [[nodiscard]] LOCKSTEP_HD double share(double reference, double value) const {
    if (reference == value || (std::isnan(reference) && std::isnan(value))) return 0;
    return std::abs(value - reference) / (absolute + relative * std::abs(reference));
  }
};

enum class SavedFor {
  any_use,
  comparison,  ///< of bits. Of a state that is too large for memory, only SHA-256 digests are then kept
};

struct Field {
  struct Row {
    std::string label;           ///< "(l, m) = (2, 1)"; may be empty
    std::vector<double> values;  ///< empty for a row that is zero and is not evolved
  };

  std::string name;
  std::size_t row_values = 0;  ///< doubles in each row
  bool is_complex = false;     ///< real and imaginary parts alternate
  std::vector<Row> rows{};
  std::string element = "point";  ///< what an index along a row counts

  ElementType type{};  ///< of the array that it was read from
  /// For a type that is not stored as doubles, the array itself. It is what is compared, hashed and stored;
  /// the field's one row only shows its numbers.
  std::vector<std::byte> bytes{};
  bool may_be_not_finite = false;
  std::optional<Tolerance> tolerance{};

  /// A large array stays in a snapshot, which may be on the GPU, in place of `bytes` and the row's values.
  std::shared_ptr<const Snapshot> snapshot{};
  std::size_t index_in_snapshot = 0;
  /// For such an array, if the GPU has looked: its first NaN or infinity, or else a finite value.
  std::optional<std::pair<std::size_t, double>> least_finite{};

  /// False if only digests of it were kept.
  [[nodiscard]] bool has_values() const;

  /// A field of one row.
  static Field of_array(std::string name, const ElementType& type, std::vector<std::byte> contents);
  /// The inverse.
  [[nodiscard]] std::vector<std::byte> array() const;

  /// The most values that `part` gives.
  static constexpr std::size_t values_in_part = std::size_t{1} << 18U;
  /// Of a field of one row: the values from `first` on, as a field on the host.
  [[nodiscard]] Field part(std::size_t first) const;
  /// Calls `visit` with each `part` and its first value, or with the field itself if it has no snapshot.
  void for_each_part(const std::function<void(const Field&, std::size_t first)>& visit) const;

  /// "u, (l, m) = (2, 1), point 17, real part"
  [[nodiscard]] std::string describe(std::size_t row, std::size_t value) const;
};

using Fields = std::vector<Field>;

/// Whether any of them has one.
bool has_tolerance(const Fields& fields);

/// An array of a state, as it is named and typed.
struct NamedRange {
  std::string name;
  ElementType type;
  Range range;
};

/// A field for each array. The large ones share a snapshot. No work that writes them may be in flight.
Fields read_fields(const std::vector<NamedRange>& arrays, SavedFor purpose = SavedFor::any_use);

/// The SHA-256, in hex, of all values in order as little-endian doubles, or of a field's `bytes` if it has
/// them. Rows left empty count as zeros.
std::string state_hash(const Fields& fields);

/// Where the first NaN or infinity is, in a field that may have none.
std::optional<std::string> first_not_finite(const Fields& fields);

}  // namespace lockstep
