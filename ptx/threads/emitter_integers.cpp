#include <lockstep/ptx/code/arguments.hpp>
#include <lockstep/ptx/code/tokens.hpp>
#include <lockstep/ptx/threads/emitter.hpp>

namespace lockstep::ptx {

bool Emitter::emit_integers() {
  const Instruction& instruction = *instruction_;
  const std::string& opcode = instruction.opcode();
  if (opcode == "mov") return emit_move();
  if (opcode == "cvta" || opcode == "mapa") {
    const bool is_shared = instruction.has("shared") || opcode == "mapa";
    if (!is_shared && !instruction.has("u64")) refuse();
    assign(operand(0),
           is_shared ? unknown(Cause::shared_memory, made_up_address(Window::ignored, 0)) : source(1));
    return true;
  }
  if (opcode == "cvt" && emit_truncation()) return true;
  const std::optional<Type> type = type_named(instruction.words.back());
  if (!type || instruction.has("sat") || instruction.has("relu")) return false;
  if (opcode == "setp") return emit_comparison(*type);
  std::optional<Source> value = arithmetic(*type);
  if (!value) value = bit_field(*type);
  if (value) assign(operand(0), *value);
  return value.has_value();
}

std::optional<Statement::Source> Emitter::arithmetic(Type type) {
  static const std::map<std::string, Kind> of_two{
      {"add", Kind::add},     {"sub", Kind::subtract},   {"div", Kind::divide},     {"rem", Kind::remainder},
      {"min", Kind::minimum}, {"max", Kind::maximum},    {"and", Kind::bit_and},    {"or", Kind::bit_or},
      {"xor", Kind::bit_xor}, {"shl", Kind::shift_left}, {"shr", Kind::shift_right}};
  const std::string& opcode = instruction_->opcode();
  if (const auto found = of_two.find(opcode); found != of_two.end()) {
    if (instruction_->operands.size() != 3) return std::nullopt;
    if (const Instruction* both = masked_union())
      return compute(Kind::bit_or, type,
                     compute(Kind::bit_and, type, source_of(both->operands[1]), source(2)),
                     compute(Kind::bit_and, type, source_of(both->operands[2]), source(2)));
    return compute(found->second, type, source(1), source(2));
  }
  if (opcode == "mul" || opcode == "mul24" || opcode == "mad" || opcode == "mad24") {
    if (opcode.ends_with("24") && !instruction_->has("lo")) return std::nullopt;
    const Source value = product(type);
    if (opcode.starts_with("mul")) return value;
    return compute(Kind::add, {static_cast<std::uint8_t>(type.bits * (instruction_->has("wide") ? 2 : 1))},
                   value, source(3));
  }
  if (opcode == "neg") return compute(Kind::subtract, type, constant(0), source(1));
  if (opcode == "abs")
    return compute(Kind::maximum, type, source(1), compute(Kind::subtract, type, constant(0), source(1)));
  if (opcode == "not")
    return type.bits == 1 ? compute(Kind::bit_xor, type, source(1), constant(1))
                          : compute(Kind::subtract, type, constant(~std::uint64_t{0}), source(1));
  if (opcode == "popc") return compute(Kind::count_ones, type, source(1));
  if (opcode == "clz") return compute(Kind::leading_zeros, type, source(1));
  if (opcode == "selp") return compute(Kind::select, type, source(1), source(2), source(3));
  if (opcode != "cvt" || instruction_->words.size() != 3) return std::nullopt;
  const std::optional<Type> result = type_named(instruction_->words[1]);
  if (!result) return std::nullopt;
  const Source value = result->bits > type.bits ? compute(Kind::convert, type, source(1)) : source(1);
  return result->bits == wide.bits ? value : compute(Kind::convert, *result, value);
}

const Instruction* Emitter::masked_union() const {
  const auto index = static_cast<std::size_t>(instruction_ - function_.instructions.data());
  if (index == 0 || instruction_->opcode() != "and" || operand(2).kind != Operand::Kind::number)
    return nullptr;
  const Instruction& before = function_.instructions[index - 1];
  const auto names_its_source = [&](const Operand& one) { return one.name == operand(1).name; };
  const bool fits = before.words == std::vector<std::string>{"or", instruction_->words.back()} &&
                    before.guard.name.empty() && before.operands.size() == 3 &&
                    names_its_source(before.operands[0]) &&
                    std::ranges::count_if(before.operands, names_its_source) == 1;
  return fits && std::ranges::none_of(function_.labels,
                                      [&](const auto& label) { return label.second == index; })
             ? &before
             : nullptr;
}

Statement::Source Emitter::product(Type type) {
  constexpr std::uint64_t short_factor = 24;
  if (instruction_->has("hi")) return compute(Kind::multiply_high, type, source(1), source(2));
  const bool is_wide = instruction_->has("wide");
  if (is_wide && type.bits > word.bits) refuse();
  const auto factor = [&](std::size_t index) {
    if (instruction_->opcode().ends_with("24"))
      return bits_at(source(index), 0, short_factor, type.is_signed);
    return is_wide ? compute(Kind::convert, type, source(index)) : source(index);
  };
  const Source first = factor(1);
  return compute(Kind::multiply, is_wide ? wide : type, first, factor(2));
}

// The bits above those of the value's own type may be anything, so they must not be among these.
Statement::Source Emitter::bits_at(Source value, std::uint64_t first, std::uint64_t count, bool is_signed) {
  const Source low = compute(Kind::convert, {static_cast<std::uint8_t>(first + count), is_signed}, value);
  return first == 0 ? low : compute(Kind::shift_right, {wide.bits, is_signed}, low, constant(first));
}

std::optional<Statement::Source> Emitter::bit_field(Type type) {
  const std::string& opcode = instruction_->opcode();
  const auto number = [&](std::size_t index) {
    return operand(index).kind == Operand::Kind::number ? static_cast<std::uint32_t>(operand(index).number)
                                                        : UINT32_MAX;
  };
  const auto shifted = [&](Source value, std::uint64_t by) {
    return compute(Kind::shift_left, type, value, constant(by));
  };
  if (opcode == "bfe" || opcode == "bfi") {
    const std::size_t place = opcode == "bfe" ? 2 : 3;
    const std::uint64_t first = number(place), count = number(place + 1);
    if (count == 0 || first + count > type.bits) return std::nullopt;
    if (opcode == "bfe") return bits_at(source(1), first, count, type.is_signed);
    const std::uint64_t kept = ~(~std::uint64_t{0} >> (wide.bits - count) << first);
    const Source inserted =
        shifted(first + count == type.bits ? source(1) : bits_at(source(1), 0, count), first);
    return compute(Kind::add, type, inserted, compute(Kind::bit_and, type, source(2), constant(kept)));
  }
  if (opcode == "shf" && number(3) > 0 && number(3) < word.bits) {
    const std::uint64_t right = instruction_->has("l") ? word.bits - number(3) : number(3);
    const Source low = compute(Kind::shift_right, word, source(1), constant(right));
    return compute(Kind::add, word, low, shifted(source(2), word.bits - right));
  }
  if (opcode != "prmt" || instruction_->words.size() != 2 || number(3) > 0xffff) return std::nullopt;
  Source value = constant(0);
  for (unsigned byte = 0; byte < 4; ++byte) {
    const unsigned choice = number(3) >> (4 * byte);
    const Source from = source((choice & 4U) != 0 ? 2 : 1);
    const unsigned first = 8 * (choice & 3U);
    const Source chosen =
        (choice & 8U) != 0 ? bits_at(bits_at(from, first + 7, 1, true), 0, 8) : bits_at(from, first, 8);
    value = compute(Kind::add, word, value, shifted(chosen, 8 * byte));
  }
  return value;
}

bool Emitter::emit_comparison(Type type) {
  struct Test {
    Kind kind;
    bool is_swapped, is_negated;
  };
  static const std::map<std::string, Test> tests{
      {"eq", {Kind::equal, false, false}}, {"ne", {Kind::equal, false, true}},
      {"lt", {Kind::less, false, false}},  {"lo", {Kind::less, false, false}},
      {"ge", {Kind::less, false, true}},   {"hs", {Kind::less, false, true}},
      {"gt", {Kind::less, true, false}},   {"hi", {Kind::less, true, false}},
      {"le", {Kind::less, true, true}},    {"ls", {Kind::less, true, true}}};
  const auto test = tests.find(instruction_->words[1]);
  if (test == tests.end()) return false;
  const auto [kind, is_swapped, is_negated] = test->second;
  const Source first = source(is_swapped ? 2 : 1);
  const Source holds = compute(kind, type, first, source(is_swapped ? 1 : 2));
  const std::vector<Operand> results = operand(0).elements();
  std::vector<Source> values;
  for (std::size_t i = 0; i < results.size(); ++i) {
    values.push_back(is_negated != (i == 1) ? compute(Kind::bit_xor, predicate, holds, constant(1)) : holds);
    if (instruction_->operands.size() < 4) continue;
    const Kind join = instruction_->has("and")  ? Kind::bit_and
                      : instruction_->has("or") ? Kind::bit_or
                                                : Kind::bit_xor;
    values.back() = compute(join, predicate, values.back(), source(3));
  }
  for (std::size_t i = 0; i < results.size(); ++i) assign(results[i], values[i]);
  return true;
}

bool Emitter::emit_truncation() {
  const std::vector<std::string>& words = instruction_->words;
  const auto writes_it = [&](const Instruction& one) {
    return has_result(one) &&
           std::ranges::count(one.operands[0].elements(), operand(1).name, &Operand::name) > 0;
  };
  if (words[1] != "rzi" || words.end()[-2] != "s32" || (words.back() != "f32" && words.back() != "f64") ||
      !slots_.contains(bits_of(operand(1)).name) ||
      std::ranges::count_if(function_.instructions, writes_it) != 1)
    return false;
  assign(operand(0),
         compute(Kind::truncate, words.back() == "f32" ? word : wide, source_of(bits_of(operand(1)))));
  return true;
}

bool Emitter::emit_move() {
  const std::optional<Type> type = type_named(instruction_->words.back());
  if (!type || instruction_->words.size() != 2) return false;
  const std::vector<Operand> results = operand(0).elements(), parts = operand(1).elements();
  if (results.empty() || parts.empty() || results.size() * parts.size() > type->bits) refuse();
  if (results.size() > 1) {
    const std::uint64_t bits = type->bits / results.size();
    const Source whole = compute(Kind::move, *type, source(1));
    for (std::size_t i = 0; i < results.size(); ++i) assign(results[i], bits_at(whole, i * bits, bits));
    return true;
  }
  const std::uint64_t bits = type->bits / parts.size();
  Source value = source_of(parts.back());
  // A short pointer would lose the window of its address.
  const bool is_symbol =
      !parts.back().name.empty() && !slots_.contains(parts.back().name) && parts.back().name[0] != '%';
  if (is_symbol && bits < wide.bits) return false;
  for (std::size_t i = parts.size() - 1; i-- > 0;) {
    const Source high = compute(Kind::shift_left, *type, value, constant(bits));
    value = compute(Kind::add, *type, high, bits_at(source_of(parts[i]), 0, bits));
  }
  assign(results[0], value);
  return true;
}

}  // namespace lockstep::ptx
