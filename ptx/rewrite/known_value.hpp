// What is known of a register before a kernel runs, and how integer instructions carry that on.
#pragma once

#include <span>

#include <lockstep/ptx/rewrite/body.hpp>
#include <lockstep/ptx/threads/formula.hpp>

namespace lockstep::ptx {

struct Bounds {
  Wide low = 0, high = 0;  ///< both included

  [[nodiscard]] bool has(const Bounds& other) const { return low <= other.low && other.high <= high; }
  [[nodiscard]] bool is_empty() const { return low > high; }
  bool operator==(const Bounds&) const = default;
};

/// A register of the code round a body, which keeps its value while that runs: a pointer, or a 32-bit
/// integer.
struct Symbol {
  std::string name;
  Bounds bounds{};
  bool is_pointer = false;
  std::uint64_t origins = 0;  ///< a bit that marks whatever is computed from it
};

/// A constant, plus a multiple of each of some symbols.
struct Sum {
  Wide constant = 0;
  std::map<const Symbol*, Wide> factors{};  ///< the symbols must lie in one array, which gives their order

  /// Adds `factor` times `other`.
  Sum& add(const Sum& other, Wide factor);
  [[nodiscard]] Bounds bounds() const;
  /// Whether it is an offset from one pointer.
  [[nodiscard]] bool has_pointer() const;
  bool operator==(const Sum&) const = default;
};

/// That a symbol lies within some bounds, or that it does not.
struct Condition {
  const Symbol* symbol;
  Bounds bounds;
  bool is_negated;

  bool operator==(const Condition&) const = default;
};

/// An integer, of which a register holds the low bits.
struct KnownValue {
  std::optional<Sum> sum{};
  std::optional<Bounds> bounds{};        ///< it has them if it has a sum
  std::uint64_t origins = 0;             ///< of the symbols from which it may be computed
  std::optional<Condition> condition{};  ///< for which a predicate stands

  static KnownValue of(Sum sum);
  static KnownValue of(Wide constant) { return of(Sum{constant}); }

  [[nodiscard]] const Wide* constant() const {
    return sum && sum->factors.empty() ? &sum->constant : nullptr;
  }
  /// The integer that the low bits stand for in a type such as "s32".
  [[nodiscard]] KnownValue as(const std::string& type) const;
  /// What is known of a value that is either.
  [[nodiscard]] KnownValue joined(const KnownValue& other) const;
  bool operator==(const KnownValue&) const = default;
};

/// The result of a pure instruction that has these sources. That of a conversion to 32 bits is for a register
/// of that size.
KnownValue result_of(const Instruction& instruction, std::span<const KnownValue> sources);

/// Leaves a sum, less its constant, in a 64-bit register. Nothing if its factors are too large for that.
std::optional<Instructions> code_for(const Sum& sum, const std::string& to);

}  // namespace lockstep::ptx
