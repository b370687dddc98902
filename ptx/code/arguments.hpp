// Which bytes of its arguments a kernel uses, and as what.
#pragma once

#include <lockstep/ptx/code/syntax.hpp>

namespace lockstep::ptx {

struct Parameter {
  /// Bytes that the kernel loads as one value.
  struct Field {
    enum class Type { integer, real, pointer };

    std::size_t offset = 0, bytes = 0;
    Type type = Type::integer;  ///< also for bytes that are only copied
    bool operator==(const Field&) const = default;
  };

  std::size_t bytes = 0;
  std::vector<Field> fields{};
  /// The kernel indexes it at run time or passes its address on, so it may use any byte.
  bool escapes = false;

  /// Null if there is none.
  [[nodiscard]] const Field* field_at(std::size_t byte) const;
  [[nodiscard]] bool may_use(std::size_t byte) const { return escapes || field_at(byte) != nullptr; }
  /// Whether the kernel may take the byte for part of an address, or pass it on as such.
  [[nodiscard]] bool may_be_in_an_address(std::size_t byte) const;
  bool operator==(const Parameter&) const = default;
};

std::vector<Parameter> parameters_of(const Function& kernel);

/// How many elements a load or a store has: 4 for `.v4`.
int elements_of(const Instruction& instruction);
/// Whether its first operand is a result, if it has any.
bool has_result(const Instruction& instruction);

}  // namespace lockstep::ptx
