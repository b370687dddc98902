#pragma once

#include <optional>

#include <lockstep/ptx/threads/value.hpp>

namespace lockstep::ptx {

/// How a group of threads must be divided before a statement has one result for all of them.
struct Division {
  enum class Kind {
    cut,        ///< the values of `variable` from `at` on go apart
    rough_cut,  ///< likewise, but it will take many, as along a diagonal
    factor,     ///< `variable` becomes its quotient and its remainder by `at`
    list,       ///< no formula will do
    partition,  ///< the listed threads for which `values` is that of the first go apart
  };

  Kind kind = Kind::list;
  int variable = 0;
  std::int64_t at = 0;
  Value values{};
};

/// The integer arithmetic of one statement, for all the threads of a group at once. If a result has no closed
/// form, it asks for a division, and all that it has returned is then void.
class Algebra {
 public:
  explicit Algebra(const Box& box) : box_(box) {}

  [[nodiscard]] Value apply(Statement::Kind kind, Statement::Type type, const Value& a, const Value& b);
  /// For a known value that must be the same for all threads.
  [[nodiscard]] std::uint64_t settled(const Value& value);
  /// The integer that a constant or a formula stands for, as a linear formula.
  [[nodiscard]] Formula linear_value(const Value& value, Statement::Type type) {
    return linear(exact(value, type));
  }
  /// Asks for the division that will let a formula be used as an index, or in any other way.
  void need_each_value(const Formula& formula);

  [[nodiscard]] const Counts& counts() const { return box_.counts; }

  std::optional<Division> division;

 private:
  using Kind = Statement::Kind;
  using Type = Statement::Type;

  void ask(Division wanted) {
    if (!division) division = std::move(wanted);
  }

  [[nodiscard]] Value of_unknown(Kind kind, Type type, const Value& a, const Value& b);
  [[nodiscard]] Formula of_formulas(Kind kind, Type type, const Value& a, const Value& b);
  [[nodiscard]] Formula of_bits(Kind kind, Type type, const Value& a, const Value& b);
  [[nodiscard]] Formula sum(Formula a, Formula b);
  [[nodiscard]] Formula difference(const Formula& a, const Formula& b);
  [[nodiscard]] Formula floor_divided(Formula formula, Wide divisor);
  [[nodiscard]] Formula truncated_quotient(const Formula& formula, Wide divisor);

  // algebra_divisions.cpp: the three steps that may ask for a division.
  [[nodiscard]] bool is_negative(const Formula& formula);
  /// The same values, without a divisor.
  [[nodiscard]] Formula linear(const Formula& formula);
  [[nodiscard]] Formula exact(const Value& value, Type type);
  void bisect(const Formula& formula, Division::Kind kind);

  const Box& box_;
};

}  // namespace lockstep::ptx
