#include <bit>
#include <cstring>

#include <fmt/format.h>

#include <lockstep/core/error.hpp>
#include <lockstep/core/support/text.hpp>
#include <lockstep/verify/difference.hpp>

namespace lockstep {
namespace {

std::uint64_t bits(double value) { return std::bit_cast<std::uint64_t>(value); }

void compare_row(const Field& field, std::size_t row, const std::vector<double>& actual,
                 std::optional<Difference>& found) {
  const std::vector<double>& expected = field.rows[row].values;
  if (expected.size() == actual.size() &&
      (actual.empty() || std::memcmp(expected.data(), actual.data(), actual.size() * sizeof(double)) == 0)) {
    return;
  }
  for (std::size_t i = 0; i < field.row_values; ++i) {
    const double want = expected.empty() ? 0.0 : expected.at(i);
    const double got = actual.empty() ? 0.0 : actual.at(i);
    if (bits(want) == bits(got)) continue;
    if (!found) found = Difference{field.describe(row, i), want, got};
    ++found->count;
  }
}

}  // namespace

std::uint64_t ulp_distance(double a, double b) {
  const auto rank = [](double value) {
    constexpr std::uint64_t sign = std::uint64_t{1} << 63U;
    return (bits(value) & sign) != 0 ? ~bits(value) : bits(value) | sign;
  };
  return rank(a) > rank(b) ? rank(a) - rank(b) : rank(b) - rank(a);
}

std::string Difference::describe() const {
  const std::uint64_t ulps = ulp_distance(expected, actual);
  return fmt::format("{}: expected {:#018x} ({}), got {:#018x} ({}), {} ULP{} apart; {} in all", where,
                     bits(expected), expected, bits(actual), actual, ulps, ulps == 1 ? "" : "s",
                     counted(static_cast<std::int64_t>(count), "differing value"));
}

std::optional<Difference> first_difference(const Fields& expected, const Fields& actual) {
  if (expected.size() != actual.size()) throw CheckError("the states have different numbers of fields");
  std::optional<Difference> found;
  for (std::size_t f = 0; f < expected.size(); ++f) {
    const Field& field = expected[f];
    if (field.row_values != actual[f].row_values) {  // one run made more attempts, say
      return found.value_or(Difference{"the length of " + field.name, static_cast<double>(field.row_values),
                                       static_cast<double>(actual[f].row_values), 1});
    }
    if (field.rows.size() != actual[f].rows.size()) {
      throw CheckError(fmt::format("{} has a different shape from the reference's", field.name));
    }
    for (std::size_t row = 0; row < field.rows.size(); ++row)
      compare_row(field, row, actual[f].rows[row].values, found);
  }
  return found;
}

Outcome Outcome::after(std::int64_t steps, const Workload& workload, const StrategyKind& kind) {
  const auto strategy = kind.make();
  const auto run = workload.start(*strategy);
  run->advance(steps);
  return of(*run);
}

std::optional<Difference> first_difference(const Outcome& expected, const Outcome& actual) {
  const auto difference = first_difference(expected.state, actual.state);
  return difference ? difference : first_difference(expected.observations, actual.observations);
}

}  // namespace lockstep
