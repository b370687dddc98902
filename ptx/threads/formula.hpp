// Sets of threads in closed form, and the integers that are linear over them.
#pragma once

#include <array>
#include <cstdint>
#include <utility>

namespace lockstep::ptx {

__extension__ using Wide = __int128;

inline constexpr int most_variables = 8;

/// Variable k takes the values from 0 up to `counts[k]`. One with a count of 1 is free for other use.
using Counts = std::array<std::int64_t, most_variables>;

/// The floor of (`constant` + the sum of each variable times its factor) / `divisor`.
struct Formula {
  Wide constant = 0;
  std::array<Wide, most_variables> factors{};
  Wide divisor = 1;  ///< above 0

  [[nodiscard]] bool is_linear() const { return divisor == 1; }
  [[nodiscard]] Formula numerator() const { return {constant, factors}; }
  /// The least and the greatest value.
  [[nodiscard]] std::pair<Wide, Wide> range(const Counts& counts) const;
  /// The product of the counts of the variables that it depends on.
  [[nodiscard]] double points(const Counts& counts) const;
  bool operator==(const Formula&) const = default;
};

// The operands must be linear.
Formula operator+(Formula a, const Formula& b);
Formula operator*(Formula a, Wide factor);
inline Formula operator-(const Formula& a, const Formula& b) { return a + b * -1; }

Wide floor_of(Wide numerator, Wide divisor);
inline Wide magnitude(Wide value) { return value < 0 ? -value : value; }

/// A set of threads: one for each value of the variables.
struct Box {
  Counts counts{1, 1, 1, 1, 1, 1, 1, 1};
  std::array<Formula, 3> position{};  ///< of a thread in the whole grid

  [[nodiscard]] double size() const;
};

/// New variables for the same threads, or for some of them.
struct Substitution {
  enum class Kind {
    part,    ///< only `count` values of `variable`, from `first` on
    factor,  ///< `variable` becomes `count` times `other`, plus itself
    merge,   ///< the inverse
  };

  Kind kind;
  int variable = 0, other = 0;
  std::int64_t first = 0, count = 0;

  void apply_to(Formula& formula) const;
  void apply_to(Counts& counts) const;
};

}  // namespace lockstep::ptx
