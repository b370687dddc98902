// What the files of `lower` share.
#pragma once

#include <optional>
#include <set>
#include <unordered_map>

#include <lockstep/ptx/threads/lowering.hpp>

namespace lockstep::ptx {

/// Turns the instructions of one function into statements, once for each call of it.
class Emitter {
 public:
  /// What the functions of one kernel share.
  struct Output {
    const Module& module;
    Program& program;
    std::vector<Statement> statements{};
    std::uint64_t own_variables = 0;
    std::vector<std::string> callers{};
  };

  /// `addresses` are those of the function's parameters and results.
  Emitter(Output& output, const Function& function, std::map<std::string, std::uint64_t> addresses);

  void emit_function();

 private:
  using Kind = Statement::Kind;
  using Source = Statement::Source;
  using Type = Statement::Type;

  static constexpr Type predicate{1}, word{32}, wide{64};

  static Source constant(std::uint64_t value) { return {-1, value}; }
  /// Nothing unless the word names an integer or a predicate of up to 64 bits.
  static std::optional<Type> type_named(const std::string& name);

  /// The register that keeps the bits of such an argument. Nothing else follows a float.
  static Operand bits_of(const Operand& real) { return {.name = real.name + " as bits"}; }

  // emitter.cpp: operands, and the flow of control.
  [[noreturn]] void refuse() const;
  [[nodiscard]] const Operand& operand(std::size_t index) const;
  int slot_of(const std::string& name);
  Source source_of(const Operand& from);
  Source source(std::size_t index) { return source_of(operand(index)); }
  std::optional<Source> address_of(const std::string& name);
  std::optional<Source> special_register(const std::string& name);
  /// Gives the statement a new register, and returns that.
  Source result_of(Statement statement);
  Source compute(Kind kind, Type type, Source a, Source b = {}, Source c = {}) {
    return result_of({.kind = kind, .type = type, .from = {a, b, c}});
  }
  Source unknown(Cause cause, std::uint64_t origin = 0) {
    return result_of({.kind = Kind::forget, .from = {constant(origin)}, .cause = cause});
  }
  void assign(const Operand& to, Source value);
  void forget_results(Cause cause);
  void emit_instruction();
  bool emit_control();
  void emit_call();
  void branch_to(const std::string& label, std::optional<Source> condition);

  // emitter_integers.cpp. Each returns false or nothing for an instruction that is not its own.
  bool emit_integers();
  std::optional<Source> arithmetic(Type type);
  std::optional<Source> bit_field(Type type);
  /// The `or` whose result this instruction masks, if there is one. Before a division, nvcc so tests the
  /// upper halves of two numbers, and only with the mask taken first does that have a closed form.
  [[nodiscard]] const Instruction* masked_union() const;
  Source product(Type type);
  Source bits_at(Source value, std::uint64_t first, std::uint64_t count, bool is_signed = false);
  bool emit_comparison(Type type);
  bool emit_move();
  /// Of an argument that is a float, as the directions of a lattice may be.
  bool emit_truncation();

  // emitter_memory.cpp
  bool emit_memory();
  bool emit_asynchronous_copy();
  void emit_load(Space space);
  void emit_store(Space space);
  void emit_atomic(Space space);
  void touch(Mode mode, Source address, Source bytes, bool is_optional = false);
  [[nodiscard]] Scalar type_of_values();
  void touch_anything(Mode mode, Cause cause);
  [[nodiscard]] bool is_read_anywhere(const Operand& result);

  Output& output_;
  const Function& function_;
  const Instruction* instruction_ = nullptr;
  std::map<std::string, std::uint64_t> addresses_;
  std::unordered_map<std::string, int> slots_;
  std::vector<std::pair<std::size_t, std::size_t>>
      branches_;  ///< each statement, with the instruction that it leads to
  std::optional<std::set<std::string>> read_names_;
  std::optional<std::unordered_map<std::string, Scalar>> real_names_;
};

}  // namespace lockstep::ptx
