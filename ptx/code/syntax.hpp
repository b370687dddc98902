// PTX as it is written.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

namespace lockstep::ptx {

struct Operand {
  enum class Kind {
    name,     ///< a register, a variable, a label or a function, plus `number`
    number,   ///< its bits
    real,     ///< a float in decimal, which has only its `literal`
    address,  ///< `[name + number]`, in which the name may be empty
    list,     ///< `{a, b}`, `(a, b)` or `a|b`
  };

  Kind kind = Kind::name;
  std::string name{};
  std::int64_t number = 0;
  bool is_negated = false;       ///< of a predicate
  std::vector<Operand> items{};  ///< of a list; or the coordinates of a texture or a tensor
  std::string literal{};         ///< a number as it is written; or the mark of a list: "{", "(" or "|"

  /// The items of a list, or else the operand itself.
  [[nodiscard]] std::vector<Operand> elements() const {
    return kind == Kind::list ? items : std::vector{*this};
  }

  void for_each_name(const std::function<void(const std::string&)>& visit) const {
    if (!name.empty()) visit(name);
    for (const Operand& item : items) item.for_each_name(visit);
  }
};

struct Instruction {
  std::vector<std::string> words;  ///< "ld", "global", "f32"
  std::vector<Operand> operands{};
  Operand guard{};     ///< it has no name if the instruction always runs
  std::string line{};  ///< "solver.cu:41"; empty without -lineinfo
  int index = -1;      ///< in its function, as that was read

  [[nodiscard]] const std::string& opcode() const { return words[0]; }

  /// "shared" also finds "shared::cta".
  [[nodiscard]] bool has(std::string_view word) const {
    return std::any_of(words.begin() + 1, words.end(),
                       [&](std::string_view one) { return one.substr(0, one.find("::")) == word; });
  }
};

enum class Space { generic, global, constant, shared, local, parameter };

struct Variable {
  std::string name;
  Space space = Space::global;
  std::uint64_t bytes = 0;  ///< 0 if it is declared without a size
  std::uint64_t alignment = 1;
  bool is_array = false;
  bool operator==(const Variable&) const = default;
};

/// A name that an inner block declares gets a suffix, so each name means one thing throughout the function.
struct Function {
  std::string name;
  std::vector<Variable> parameters{}, results{};
  std::string directives{};           ///< between those and its body, such as `.maxntid`
  std::vector<Variable> variables{};  ///< that its body declares
  /// The type of each register. That of `%r<9>` is under "%r<>".
  std::map<std::string, std::string> registers{};
  std::vector<Instruction> instructions{};
  std::vector<std::size_t> not_unrolled{};      ///< the instructions that follow such a pragma
  std::map<std::string, std::size_t> labels{};  ///< the instruction that each stands before
  std::map<std::string, std::vector<std::string>> branch_tables{};  ///< their labels
};

}  // namespace lockstep::ptx
