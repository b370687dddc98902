#include <fmt/format.h>

#include <lockstep/core/field.hpp>
#include <lockstep/core/ranks/shares.hpp>

namespace lockstep {

std::string Field::describe(std::size_t row, std::size_t value) const {
  const std::string& label = rows[row].label;
  std::string text = fmt::format("{}, {}{}{} {}", name, label, label.empty() ? "" : ", ", element,
                                 is_complex ? value / 2 : value);
  if (is_complex) text += value % 2 == 0 ? ", real part" : ", imaginary part";
  return text;
}

std::string state_hash(const Fields& fields) { return state_hash(Ranks::alone(), fields); }

std::optional<std::string> first_not_finite(const Fields& fields) {
  const std::optional<NotFinite> bad = find_not_finite(Ranks::alone(), fields);
  return bad ? std::optional(bad->describe(fields)) : std::nullopt;
}

}  // namespace lockstep
