// A state as it is compared, hashed and stored: on the host, and free of any strategy's layout.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

namespace lockstep {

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

  /// "u, (l, m) = (2, 1), point 17, real part"
  [[nodiscard]] std::string describe(std::size_t row, std::size_t value) const;
};

using Fields = std::vector<Field>;

/// The SHA-256, in hex, of all values in order as little-endian doubles. Rows left empty count as zeros.
std::string state_hash(const Fields& fields);

/// Where the first NaN or infinity is.
std::optional<std::string> first_not_finite(const Fields& fields);

}  // namespace lockstep
