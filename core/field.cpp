#include <fmt/format.h>

#include <lockstep/core/field.hpp>
#include <lockstep/core/ranks/shares.hpp>

namespace lockstep {

Field Field::of_array(std::string name, const ElementType& type, std::vector<std::byte> contents) {
  Field field{std::move(name), contents.size() / bytes_of(type.scalar), type.is_complex, {{}}, "index", type};
  field.rows[0].values = widen(type.scalar, contents);
  if (!type.as_doubles) field.bytes = std::move(contents);
  return field;
}

std::vector<std::byte> Field::array() const {
  return type.as_doubles ? narrow(type.scalar, rows.at(0).values) : bytes;
}

std::string Field::describe(std::size_t row, std::size_t value) const {
  const std::string& label = rows[row].label;
  const std::size_t lanes = is_complex ? 2 : type.lanes;
  const std::size_t lane = value % lanes;
  std::string text =
      fmt::format("{}, {}{}{} {}", name, label, label.empty() ? "" : ", ", element, value / lanes);
  if (is_complex) return text + (lane == 0 ? ", real part" : ", imaginary part");
  if (type.scalar == Scalar::opaque) return text + fmt::format(", byte {}", lane);
  return lanes == 1 ? text : text + fmt::format(", component {}", std::string_view("xyzw").at(lane));
}

std::string state_hash(const Fields& fields) { return state_hash(Ranks::alone(), fields); }

std::optional<std::string> first_not_finite(const Fields& fields) {
  const std::optional<NotFinite> bad = find_not_finite(Ranks::alone(), fields);
  return bad ? std::optional(bad->describe(fields)) : std::nullopt;
}

}  // namespace lockstep
