// Comparison of states: bit for bit, or within a field's tolerance.
#pragma once

#include <cstdint>

#include <lockstep/core/field.hpp>

namespace lockstep {

/// How many floating-point numbers of this size lie between two, given their bits. +0 and -0 are 1 apart.
std::uint64_t ulps_between(std::uint64_t a, std::uint64_t b, std::size_t bytes);

struct Difference {
  std::string where;  ///< of the first value that differs
  double expected = 0;
  double actual = 0;
  std::size_t count = 0;  ///< of all that differ, if that is known
  std::string values{};   ///< those two, in their own type
  std::string field{};

  [[nodiscard]] std::string describe() const;
};

/// Compares bits, so +0 differs from -0, except in the floating-point values of a field of `expected` that
/// has a tolerance. Throws `CheckError` if the fields or rows are not the same ones.
std::optional<Difference> first_difference(const Fields& expected, const Fields& actual);

/// Whether every bit is the same, whatever the tolerance. It is faster than finding a difference.
bool are_identical(const Field& a, const Field& b);

struct Deviation {
  double share = 0;  ///< of the tolerance
  double distance = 0;

  /// "by up to 2e-06 (12% of the tolerance)"
  [[nodiscard]] std::string describe() const;
};

/// For states that agree within their tolerance, the value that comes nearest to it. Nothing if all are
/// equal.
std::optional<Deviation> largest_deviation(const Fields& expected, const Fields& actual);

}  // namespace lockstep
