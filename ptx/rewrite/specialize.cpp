#include <lockstep/ptx/rewrite/editable.hpp>

namespace lockstep::ptx {
namespace {

Operand literal(std::uint32_t value) { return {.kind = Operand::Kind::number, .number = value}; }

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

}  // namespace lockstep::ptx
