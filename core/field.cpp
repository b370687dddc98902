#include <algorithm>
#include <bit>
#include <cmath>

#include <fmt/core.h>

#include <lockstep/core/field.hpp>
#include <lockstep/core/sha256.hpp>

namespace lockstep {

std::string Field::describe(std::size_t row, std::size_t value) const {
  const std::string& label = rows[row].label;
  std::string text = fmt::format("{}, {}{}{} {}", name, label, label.empty() ? "" : ", ", element,
                                 is_complex ? value / 2 : value);
  if (is_complex) text += value % 2 == 0 ? ", real part" : ", imaginary part";
  return text;
}

std::string state_hash(const Fields& fields) {
  static_assert(std::endian::native == std::endian::little);
  Sha256 hash;
  for (const Field& field : fields) {
    const std::vector<double> zeros(field.row_values);
    for (const Field::Row& row : field.rows) {
      hash.add(std::as_bytes(std::span(row.values.empty() ? zeros : row.values)));
    }
  }
  return hash.finish();
}

std::optional<std::string> first_not_finite(const Fields& fields) {
  for (const Field& field : fields) {
    for (std::size_t row = 0; row < field.rows.size(); ++row) {
      const std::vector<double>& values = field.rows[row].values;
      const auto bad = std::find_if(values.begin(), values.end(), [](double x) { return !std::isfinite(x); });
      if (bad != values.end())
        return fmt::format("{} is {}", field.describe(row, bad - values.begin()), *bad);
    }
  }
  return std::nullopt;
}

}  // namespace lockstep
