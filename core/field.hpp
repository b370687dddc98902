// A state as it is compared, hashed and stored: on the host, and free of any strategy's layout.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include <lockstep/core/element_type.hpp>

namespace lockstep {

/// A floating-point value agrees with the reference's if they differ by at most
/// `absolute + relative * |reference|`.
struct Tolerance {
  double relative = 0;
  double absolute = 0;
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

  /// A field of one row.
  static Field of_array(std::string name, const ElementType& type, std::vector<std::byte> contents);
  /// The inverse.
  [[nodiscard]] std::vector<std::byte> array() const;

  /// "u, (l, m) = (2, 1), point 17, real part"
  [[nodiscard]] std::string describe(std::size_t row, std::size_t value) const;
};

using Fields = std::vector<Field>;

/// The SHA-256, in hex, of all values in order as little-endian doubles, or of a field's `bytes` if it has
/// them. Rows left empty count as zeros.
std::string state_hash(const Fields& fields);

/// Where the first NaN or infinity is, in a field that may have none.
std::optional<std::string> first_not_finite(const Fields& fields);

}  // namespace lockstep
