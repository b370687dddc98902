#include <unordered_set>

#include <boost/range/adaptor/reversed.hpp>
#include <fmt/ranges.h>

#include <lockstep/ptx/code/arguments.hpp>
#include <lockstep/ptx/code/body.hpp>
#include <lockstep/ptx/rewrite/body.hpp>

namespace lockstep::ptx {
namespace {

std::string texts_of(const std::vector<Operand>& operands, const char* between = ", ") {
  std::string text;
  for (const Operand& one : operands) text += (text.empty() ? "" : between) + text_of(one);
  return text;
}

std::string text_of(const Instruction& instruction) {
  if (instruction.opcode() == Body::label) return instruction.operands[0].name + ":";
  if (instruction.opcode() == "pragma") return ".pragma \"nounroll\";";
  return fmt::format("{}{} {};",
                     instruction.guard.name.empty() ? "" : fmt::format("@{} ", text_of(instruction.guard)),
                     fmt::join(instruction.words, "."), texts_of(instruction.operands));
}

bool may_be_dropped(const Instruction& instruction) {
  return is_pure(instruction) || (instruction.opcode() == "ld" && !instruction.has("volatile"));
}

/// Those that lead to the next instruction, and the labels that none leads to.
bool remove_idle_branches(Instructions& instructions) {
  const std::size_t before = instructions.size();
  std::unordered_set<std::string> targets, here;
  Instructions kept;
  for (Instruction& one : boost::adaptors::reverse(instructions)) {
    const bool branches = one.opcode() == "bra";
    if (branches && here.contains(one.operands[0].name)) continue;
    if (branches) targets.insert(one.operands[0].name);
    one.opcode() == Body::label ? static_cast<void>(here.insert(one.operands[0].name)) : here.clear();
    kept.push_back(std::move(one));
  }
  instructions.assign(std::move_iterator(kept.rbegin()), std::move_iterator(kept.rend()));
  std::erase_if(instructions, [&](const Instruction& one) {
    return one.opcode() == Body::label && !targets.contains(one.operands[0].name);
  });
  return instructions.size() < before;
}

}  // namespace

Instructions instructions_of(const std::string& text) {
  Function function;
  read_body(text, {}, function);
  for (Instruction& instruction : function.instructions) instruction.index = -1;
  return std::move(function.instructions);
}

std::string text_of(const Operand& operand) {
  const std::string place = operand.name.empty()  ? fmt::to_string(operand.number)
                            : operand.number == 0 ? operand.name
                                                  : fmt::format("{}+{}", operand.name, operand.number);
  if (operand.kind == Operand::Kind::address) return fmt::format("[{}]", place);
  if (operand.kind != Operand::Kind::list)
    return !operand.literal.empty() ? operand.literal : operand.is_negated ? '!' + place : place;
  if (operand.literal == "|") return texts_of(operand.items, "|");
  return operand.literal + texts_of(operand.items) + (operand.literal == "{" ? "}" : ")");
}

std::string text_of(const Variable& variable) {
  static constexpr std::array spaces{"", "global", "const", "shared", "local", "param"};
  const char* space = spaces.at(static_cast<std::size_t>(variable.space));
  if (!variable.is_array && variable.bytes <= sizeof(double))
    return fmt::format(".{} .b{} {}", space, 8 * variable.bytes, variable.name);
  return fmt::format(".{} .align {} .b8 {}[{}]", space, variable.alignment, variable.name,
                     std::max<std::uint64_t>(variable.bytes, 1));
}

void rename(Operand& operand, const std::map<std::string, Operand>& names) {
  if (const auto found = names.find(operand.name); found != names.end()) {
    operand.name = found->second.name;
    operand.number += found->second.number;
  }
  for (Operand& item : operand.items) rename(item, names);
}

bool is_pure(const Instruction& instruction) {
  static const std::unordered_set<std::string> opcodes{
      "abs",  "add", "and", "bfe",  "bfi",  "brev", "clz", "copysign", "cos",  "cvt",
      "cvta", "div", "ex2", "fma",  "lg2",  "mad",  "max", "min",      "mov",  "mul",
      "neg",  "not", "or",  "popc", "prmt", "rcp",  "rem", "rsqrt",    "selp", "set",
      "setp", "shf", "shl", "shr",  "sin",  "sqrt", "sub", "testp",    "xor"};
  return opcodes.contains(instruction.opcode()) && !instruction.has("cc");
}

Body::Body(const Function& function) : registers(function.registers), variables(function.variables) {
  std::multimap<std::size_t, Instruction> before;
  for (const auto& [name, at] : function.labels) before.emplace(at, Instruction{{label}, {{.name = name}}});
  for (const std::size_t at : function.not_unrolled) before.emplace(at, Instruction{{"pragma"}});
  for (std::size_t i = 0; i <= function.instructions.size(); ++i) {
    for (auto [one, end] = before.equal_range(i); one != end; ++one) instructions.push_back(one->second);
    if (i < function.instructions.size()) instructions.push_back(function.instructions[i]);
  }
  // A switch becomes plain branches, which are all that the passes know.
  replace([&](const Instruction& one) -> std::optional<Instructions> {
    if (one.opcode() != "brx") return std::nullopt;
    const std::string is_taken = add_register("pred");
    Instructions tests;
    for (const std::string& target : function.branch_tables.at(one.operands.at(1).name)) {
      append(tests, code("setp.eq.u32 {}, {}, {};", is_taken, one.operands[0].name, tests.size() / 2));
      tests.push_back({{"bra"}, {{.name = target}}, {.name = is_taken}});
    }
    tests.back().guard = {};
    return tests;
  });
}

std::string Body::type_of(const std::string& name) const {
  auto found = registers.find(name);
  const std::size_t digits = name.find_last_not_of("0123456789") + 1;
  if (found == registers.end() && digits < name.size()) found = registers.find(name.substr(0, digits) + "<>");
  return found != registers.end() ? found->second : "";
}

std::string Body::add_register(const std::string& type) {
  return registers.try_emplace(fmt::format("%ls_t{}", registers.size()), type).first->first;
}

std::set<std::string> Body::names() const {
  std::set<std::string> all;
  const auto add = [&](const std::string& name) { all.insert(name); };
  for (const Instruction& instruction : instructions) {
    instruction.guard.for_each_name(add);
    for (const Operand& operand : instruction.operands) operand.for_each_name(add);
  }
  return all;
}

std::unordered_map<std::string, int> Body::definitions() const {
  std::unordered_map<std::string, int> found;
  for (int i = 0; i < std::ssize(instructions); ++i) {
    if (!has_result(instructions[i])) continue;
    instructions[i].operands[0].for_each_name([&](const std::string& name) {
      if (!found.try_emplace(name, i).second || !instructions[i].guard.name.empty()) found[name] = -1;
    });
  }
  return found;
}

std::unordered_map<std::string, std::size_t> Body::labels() const {
  std::unordered_map<std::string, std::size_t> found;
  for (std::size_t i = 0; i < instructions.size(); ++i) {
    if (instructions[i].opcode() == label) found[instructions[i].operands[0].name] = i;
  }
  return found;
}

void Body::replace(const std::function<std::optional<Instructions>(const Instruction&)>& edit) {
  Instructions edited;
  for (const Instruction& old : instructions) {
    const std::optional<Instructions> replacement = edit(old);
    if (!replacement) {
      edited.push_back(old);
      continue;
    }
    const Operand skip{.name =
                           old.guard.name.empty() ? "" : fmt::format("${}", add_register("pred").substr(1))};
    if (!skip.name.empty()) {
      edited.push_back({{"bra"}, {skip}, old.guard});
      edited.back().guard.is_negated = !old.guard.is_negated;
    }
    for (Instruction one : *replacement) {
      if (one.guard.name == old.guard.name) one.guard = {};
      edited.push_back(std::move(one));
    }
    if (!skip.name.empty()) edited.push_back({{label}, {skip}});
  }
  instructions = std::move(edited);
}

void Body::remove_dead_code() {
  do {
    std::unordered_multimap<std::string, std::size_t> writers;
    std::vector<std::size_t> needed;
    for (std::size_t i = 0; i < instructions.size(); ++i) {
      bool has_effect = !may_be_dropped(instructions[i]);
      if (!has_effect) {
        instructions[i].operands.at(0).for_each_name([&](const std::string& name) {
          writers.emplace(name, i);
          has_effect = has_effect || (name != "_" && type_of(name).empty());
        });
      }
      if (has_effect) needed.push_back(i);
    }
    std::vector<bool> is_needed(instructions.size());
    const auto need = [&](const std::string& name) {
      for (auto [one, end] = writers.equal_range(name); one != end; ++one) needed.push_back(one->second);
      writers.erase(name);
    };
    while (!needed.empty()) {
      const Instruction& instruction = instructions[needed.back()];
      is_needed[needed.back()] = true;
      needed.pop_back();
      instruction.guard.for_each_name(need);
      for (std::size_t i = has_result(instruction) && may_be_dropped(instruction) ? 1 : 0;
           i < instruction.operands.size(); ++i)
        instruction.operands[i].for_each_name(need);
    }
    Instructions kept;
    for (std::size_t i = 0; i < instructions.size(); ++i) {
      if (is_needed[i]) kept.push_back(std::move(instructions[i]));
    }
    instructions = std::move(kept);
  } while (remove_idle_branches(instructions));
}

std::string Body::text(std::optional<int> lines) const {
  const std::set<std::string> used = names();
  std::map<std::string, std::vector<std::string_view>> by_type;
  for (const std::string& name : used) by_type[type_of(name)].push_back(name);
  by_type.erase("");
  std::string text = "{\n";
  for (const auto& [type, some] : by_type) text += fmt::format(".reg .{} {};\n", type, fmt::join(some, ", "));
  for (const Variable& variable : variables) {
    if (used.contains(variable.name)) text += ptx::text_of(variable) + ";\n";
  }
  for (const Instruction& instruction : instructions) {
    if (lines && instruction.index >= 0) text += fmt::format(".loc 1 {} 0\n", *lines + instruction.index);
    text += text_of(instruction) + "\n";
  }
  return text + "}\n";
}

}  // namespace lockstep::ptx
