#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <lockstep/core/difference.hpp>
#include <lockstep/verify/scatter.hpp>

namespace lockstep {
namespace {

double largest_size(const Field& field) {
  double largest = 0;
  field.for_each_part([&](const Field& part, std::size_t /*first*/) {
    for (const double value : part.rows.at(0).values) {
      if (std::isfinite(value)) largest = std::max(largest, std::abs(value));
    }
  });
  return largest;
}

/// The share of an array's largest value up to which a difference may come from the order of a sum.
double rounding_of(Scalar scalar) {
  return scalar == Scalar::f64 ? 1e-9 : scalar == Scalar::f32 ? 1e-4 : is_floating(scalar) ? 3e-2 : 0;
}

}  // namespace

std::string advice_on_scatter(std::span<const Fields> runs, bool in_python) {
  constexpr double margin = 30;  // for longer runs, and rarer orders
  std::vector<std::string> tolerances, beyond_rounding;
  for (std::size_t i = 0; i < runs[0].size(); ++i) {
    Field field = runs[0][i];
    field.tolerance = {.absolute = 1};
    double scatter = 0;
    for (const Fields& other : runs.subspan(1)) {
      if (!field.has_values() || !other.at(i).has_values()) return "";
      scatter = std::max(scatter, largest_deviation({field}, {other[i]}).value_or(Deviation()).distance);
    }
    if (scatter == 0) continue;
    if (scatter > rounding_of(field.type.scalar) * largest_size(field)) {
      beyond_rounding.push_back(fmt::format("'{}' (by {:.2g})", field.name, scatter));
    } else if (in_python) {
      tolerances.push_back(fmt::format("\"{}\": {:.0e}", field.name, margin * scatter));
    } else {
      tolerances.push_back(
          fmt::format("borrow(\"{}\", ...).within({{.absolute = {:.0e}}})", field.name, margin * scatter));
    }
  }
  if (!beyond_rounding.empty())
    return fmt::format(
        ". The runs differ by more than rounding in {}, so a tolerance would only hide a fault",
        fmt::join(beyond_rounding, ", "));
  if (tolerances.empty()) return "";
  return fmt::format(". The runs differ by no more than rounding. If it sums with atomics, try {}{}{}",
                     in_python ? "atol={" : "", fmt::join(tolerances, ", "), in_python ? "}" : "");
}

}  // namespace lockstep
