// What is known of all registers at one place of a body, given the branches that led there.
#pragma once

#include <lockstep/ptx/rewrite/known_value.hpp>

namespace lockstep::ptx {

class KnownRegisters {
 public:
  explicit KnownRegisters(std::span<const Symbol> symbols);

  /// Where a branch has left one value for a symbol, that stands in its place. A condition that it has
  /// decided is a constant.
  [[nodiscard]] KnownValue of(const std::string& name) const;
  [[nodiscard]] KnownValue of(const Operand& operand) const;
  void set(const std::string& name, KnownValue value);

  /// Narrows the bounds of a symbol, if the guard is a condition on one, and is not known.
  void assume(const Operand& guard, bool is_true);

  /// Keeps only what holds in both.
  void join(const KnownRegisters& other);
  /// The registers of which joining `other` would make it know less, with their origins then.
  [[nodiscard]] std::map<std::string, std::uint64_t> changed_by(const KnownRegisters& other) const;
  /// Whether `other` allows no value of a symbol that this does not.
  [[nodiscard]] bool has_symbols_of(const KnownRegisters& other) const;

 private:
  [[nodiscard]] KnownValue as_set(const std::string& name) const;

  std::unordered_map<std::string, KnownValue> values_;  ///< nothing is known of the others
  std::map<const Symbol*, Bounds> symbols_;
};

}  // namespace lockstep::ptx
