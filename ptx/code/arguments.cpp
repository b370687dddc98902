#include <set>
#include <unordered_map>

#include <lockstep/ptx/code/arguments.hpp>
#include <lockstep/ptx/code/tokens.hpp>

namespace lockstep::ptx {
namespace {

using FieldType = Parameter::Field::Type;

class ArgumentUses {
 public:
  explicit ArgumentUses(const Function& kernel) {
    for (const Instruction& instruction : kernel.instructions) {
      instruction.guard.for_each_name([&](const std::string& name) { uses_[name].push_back(&instruction); });
      for (const Operand& operand : instruction.operands) {
        operand.for_each_name([&](const std::string& name) {
          if (&operand == instruction.operands.data() && has_result(instruction)) {
            ++definitions_[name];
          } else {
            uses_[name].push_back(&instruction);
          }
        });
      }
    }
  }

  Parameter of(const Variable& declared) {
    Parameter parameter{declared.bytes};
    // The names that hold its address, each with an offset.
    for (std::vector<std::pair<std::string, std::uint64_t>> aliases{{declared.name, 0}}; !aliases.empty();) {
      const auto [alias, offset] = aliases.back();
      aliases.pop_back();
      for (const Instruction* use : uses_[alias]) {
        const std::vector<Operand>& operands = use->operands;
        const bool is_source = operands.size() >= 2 && operands[1].name == alias;
        const bool adds =
            use->opcode() == "add" && operands.size() == 3 && operands[2].kind == Operand::Kind::number;
        if (is_source && use->opcode() == "ld") {
          add_fields(*use, offset + operands[1].number, parameter);
        } else if (is_source && (adds || use->opcode() == "mov" || use->opcode() == "cvta") &&
                   operands[0].kind == Operand::Kind::name && definitions_[operands[0].name] == 1 &&
                   operands[0].name != declared.name) {
          aliases.emplace_back(operands[0].name,
                               offset + operands[1].number + (adds ? operands[2].number : 0));
        } else {
          parameter.escapes = true;
        }
      }
    }
    return parameter;
  }

 private:
  void add_fields(const Instruction& load, std::uint64_t offset, Parameter& parameter) {
    const std::size_t bytes = bytes_of_type(load.words.back());
    for (const Operand& to : load.operands[0].elements()) {
      const Parameter::Field field{offset, bytes, type_of(to.name, load.words.back().starts_with('f'))};
      offset += bytes;
      if (bytes == 0 || field.offset > parameter.bytes || offset > parameter.bytes) {
        parameter.escapes = true;
      } else if (!uses_[to.name].empty() && std::ranges::count(parameter.fields, field) == 0) {
        parameter.fields.push_back(field);
      }
    }
  }

  /// By its uses, since PTX for new GPUs loads only bits. A union may be used in several ways.
  FieldType type_of(const std::string& name, bool is_loaded_as_real) {
    std::set<FieldType> types;
    add_types_of_uses(name, 0, types);
    if (types.contains(FieldType::pointer)) return FieldType::pointer;
    return !types.contains(FieldType::integer) && (is_loaded_as_real || !types.empty()) ? FieldType::real
                                                                                        : FieldType::integer;
  }

  /// Only those uses count as an integer's that could lead to an address.
  void add_types_of_uses(const std::string& name, int moves, std::set<FieldType>& types) {
    constexpr int most_moves = 3;
    for (const Instruction* use : uses_[name]) {
      const std::string &opcode = use->opcode(), &type = use->words.back();
      const auto is_its_address = [&](const Operand& one) {
        return one.kind == Operand::Kind::address && one.name == name;
      };
      if (opcode == "cvta" || std::ranges::any_of(use->operands, is_its_address))
        types.insert(FieldType::pointer);
      if (type == "f32" || type == "f64") {
        types.insert(FieldType::real);
      } else if (bytes_of_type(type) == 8 &&
                 (opcode == "add" || opcode == "mad" || opcode == "sub" || opcode == "st")) {
        types.insert(FieldType::integer);
      }
      if ((opcode == "mov" || opcode == "selp") && !use->operands[0].name.empty() && moves < most_moves)
        add_types_of_uses(use->operands[0].name, moves + 1, types);
    }
  }

  std::unordered_map<std::string, std::vector<const Instruction*>> uses_;
  std::unordered_map<std::string, int> definitions_;
};

}  // namespace

const Parameter::Field* Parameter::field_at(std::size_t byte) const {
  const auto found =
      std::ranges::find_if(fields, [&](const Field& one) { return byte - one.offset < one.bytes; });
  return found != fields.end() ? &*found : nullptr;
}

bool Parameter::may_be_in_an_address(std::size_t byte) const {
  return escapes || std::ranges::any_of(fields, [&](const Field& one) {
           return byte - one.offset < one.bytes && one.type != FieldType::real;
         });
}

std::vector<Parameter> parameters_of(const Function& kernel) {
  ArgumentUses uses(kernel);
  std::vector<Parameter> parameters;
  parameters.reserve(kernel.parameters.size());
  for (const Variable& declared : kernel.parameters) parameters.push_back(uses.of(declared));
  return parameters;
}

int elements_of(const Instruction& instruction) {
  return instruction.has("v2") ? 2 : instruction.has("v4") ? 4 : instruction.has("v8") ? 8 : 1;
}

bool has_result(const Instruction& instruction) {
  static const std::set<std::string> only_read{"bra",     "brx",        "call",        "nanosleep",
                                               "pmevent", "setmaxnreg", "stackrestore"};
  const std::string& opcode = instruction.opcode();
  if (opcode == "bar" || opcode == "barrier") return !instruction.operands.empty() && instruction.has("red");
  return !instruction.operands.empty() && instruction.operands[0].kind != Operand::Kind::address &&
         !only_read.contains(opcode);
}

}  // namespace lockstep::ptx
