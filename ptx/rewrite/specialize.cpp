#include <lockstep/ptx/rewrite/editable.hpp>

namespace lockstep::ptx {
namespace {

Operand literal(std::uint32_t value) { return {.kind = Operand::Kind::number, .number = value}; }

bool is_costly(const Instruction& one) {
  static const std::set<std::string> opcodes{"cos", "div",   "ex2", "lg2", "rcp",
                                             "rem", "rsqrt", "sin", "sqrt"};
  return opcodes.contains(one.opcode());
}

}  // namespace

Body specialize(const Editable& kernel, const Specialization& known) {
  Body body = kernel.body;
  std::map<std::string, Operand> values;
  Instructions first;
  for (const auto& [input, value] : known.constants) {
    body.registers[Editable::input_name(input)] = fmt::format("b{}", kernel.inputs[input].register_bits);
    append(first,
           code("mov.b{} {}, {};", kernel.inputs[input].register_bits, Editable::input_name(input), value));
  }
  for (std::size_t axis = 0; axis < 3; ++axis) {
    const std::string suffix{'.', "xyz"[axis]};
    const std::uint32_t blocks = known.sizes.at(axis), threads = known.sizes.at(3 + axis);
    const char *position = Editable::position.at(axis), *thread = Editable::thread.at(axis),
               *block = Editable::block.at(axis);
    values["%nctaid" + suffix] = literal(blocks);
    values["%ntid" + suffix] = literal(threads);
    values["%ctaid" + suffix] = blocks == 1 ? literal(0) : Operand{.name = threads == 1 ? position : block};
    values["%tid" + suffix] = threads == 1 ? literal(0) : Operand{.name = blocks == 1 ? position : thread};
    if (known.has_own_blocks) continue;
    body.registers[thread] = body.registers[block] = "b32";
    append(first, code("div.u32 {0}, {2}, {3}; rem.u32 {1}, {2}, {3};", block, thread, position, threads));
  }
  for (Instruction& one : body.instructions) {
    for (Operand& operand : one.operands) {
      if (operand.name == Editable::shared_memory)
        operand.number += static_cast<std::int64_t>(known.shared_offset);
      if (const auto value = values.find(operand.name); value != values.end()) operand = value->second;
    }
  }
  body.instructions.insert(body.instructions.begin(), first.begin(), first.end());
  remove_untaken_branches(body, known.always, known.never);
  simplify_integers(body, known);
  return body;
}

Body hoist_uniform_work(Body& body, const std::set<std::string>& fixed, const std::string& prefix,
                        std::map<std::string, std::string>& declared) {
  std::unordered_map<std::string, int> definitions = body.definitions();
  std::map<std::string, bool> costly;  // of each uniform register
  for (const std::string& name : fixed) costly[name] = false;
  Body once;
  once.registers = body.registers;
  std::map<std::string, std::string> exported;
  body.replace([&](const Instruction& one) -> std::optional<Instructions> {
    if (!is_pure(one) || one.operands[0].kind != Operand::Kind::name || definitions[one.operands[0].name] < 0)
      return std::nullopt;
    const std::string &to = one.operands[0].name, type = body.type_of(to);
    bool is_uniform = !type.empty(), is_worth_it = is_costly(one);
    for (const Operand& from : std::span(one.operands).subspan(1)) {
      from.for_each_name([&](const std::string& name) {
        const auto found = costly.find(name);
        is_uniform = is_uniform && found != costly.end();
        is_worth_it = is_worth_it || (is_uniform && found->second);
      });
    }
    if (!is_uniform) return std::nullopt;
    once.instructions.push_back(one);
    if (!(costly[to] = is_worth_it)) return std::nullopt;
    return code("mov.{} {}, {};", type, to,
                exported[to] = fmt::format("{}_{}", prefix, once.instructions.size()));
  });
  body.remove_dead_code();
  const std::set<std::string> used = body.names();
  for (const auto& [name, outer] : exported) {
    if (used.contains(outer))
      append(once.instructions, code("mov.{} {}, {};", declared[outer] = body.type_of(name), outer, name));
  }
  once.remove_dead_code();
  return once;
}

}  // namespace lockstep::ptx
