// The instructions of a function, in a form that can be changed and written out again.
#pragma once

#include <optional>
#include <set>
#include <unordered_map>

#include <fmt/format.h>

#include <lockstep/ptx/code/syntax.hpp>

namespace lockstep::ptx {

using Instructions = std::vector<Instruction>;

/// Reads instructions from text that has no labels.
Instructions instructions_of(const std::string& text);

template <class... Values>
Instructions code(fmt::format_string<Values...> format, Values&&... values) {
  return instructions_of(fmt::format(format, std::forward<Values>(values)...));
}

std::string text_of(const Operand& operand);
/// ".local .align 8 .b8 depot[40]"
std::string text_of(const Variable& variable);

/// Each of the `names` gives way to another, whose offset is added.
void rename(Operand& operand, const std::map<std::string, Operand>& names);

inline void append(Instructions& to, const Instructions& more) {
  to.insert(to.end(), more.begin(), more.end());
}

/// Labels and pragmas are instructions here. Names that it does not declare belong to the code round it.
struct Body {
  static constexpr const char* label = "label";

  Body() = default;
  explicit Body(const Function& function);

  Instructions instructions;
  std::map<std::string, std::string> registers;  ///< as in `Function`
  std::vector<Variable> variables;

  /// Empty for a name that is none of its registers.
  [[nodiscard]] std::string type_of(const std::string& name) const;
  /// Declares a new register.
  std::string add_register(const std::string& type);
  /// Every name that it reads or writes.
  [[nodiscard]] std::set<std::string> names() const;
  /// The index of the instruction that writes each name, or -1 if several do or one has a guard.
  [[nodiscard]] std::unordered_map<std::string, int> definitions() const;
  /// Where each label is.
  [[nodiscard]] std::unordered_map<std::string, std::size_t> labels() const;

  /// Replaces each instruction for which `edit` gives any, even none. They inherit its guard.
  void replace(const std::function<std::optional<Instructions>(const Instruction&)>& edit);
  /// Removes what has no effect on memory or on the registers of the code round it.
  void remove_dead_code();

  /// A block with its declarations. With `lines`, each instruction lies on the source line of its `index`,
  /// plus that number.
  [[nodiscard]] std::string text(std::optional<int> lines = std::nullopt) const;
};

/// Whether an instruction only computes its first operand from the others.
bool is_pure(const Instruction& instruction);

}  // namespace lockstep::ptx
