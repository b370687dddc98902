#include <bit>

#include <lockstep/ptx/code/tokens.hpp>
#include <lockstep/ptx/rewrite/editable.hpp>

namespace lockstep::ptx {
namespace {

/// A 32-bit integer, as a sum of multiples of the thread's and the block's index along one axis.
struct Linear {
  std::uint32_t constant = 0, of_thread = 0, of_block = 0;
  std::size_t axis = 0;

  [[nodiscard]] bool is_constant() const { return of_thread == 0 && of_block == 0; }
};

using MaybeLinear = std::optional<Linear>;

MaybeLinear sum(MaybeLinear a, MaybeLinear b) {
  if (!a || !b || (!a->is_constant() && !b->is_constant() && a->axis != b->axis)) return std::nullopt;
  return Linear{a->constant + b->constant, a->of_thread + b->of_thread, a->of_block + b->of_block,
                a->is_constant() ? b->axis : a->axis};
}

MaybeLinear product(MaybeLinear a, MaybeLinear b) {
  if (a && a->is_constant()) std::swap(a, b);
  if (!a || !b || !b->is_constant()) return std::nullopt;
  return Linear{a->constant * b->constant, a->of_thread * b->constant, a->of_block * b->constant, a->axis};
}

/// Granlund and Montgomery's method. It leaves the quotient in `to`.
Instructions quotient(Body& body, const std::string& to, const std::string& from, std::uint32_t divisor,
                      bool is_signed) {
  const int shift = std::bit_width(divisor - 1);
  const std::string high = body.add_register("b32"), other = body.add_register("b32");
  if (is_signed)
    return code(
        "abs.s32 {0}, {1}; mul.hi.u32 {0}, {0}, {2}; shr.u32 {0}, {0}, {3}; shr.s32 {4}, {1}, 31;"
        "xor.b32 {0}, {0}, {4}; sub.s32 {5}, {0}, {4};",
        high, from, ((std::uint64_t{1} << (31 + shift)) + divisor - 1) / divisor, shift - 1, other, to);
  if (std::has_single_bit(divisor)) return code("shr.u32 {}, {}, {};", to, from, shift);
  return code(
      "mul.hi.u32 {0}, {1}, {2}; sub.s32 {3}, {1}, {0}; shr.u32 {3}, {3}, 1; add.s32 {3}, {3}, {0}; shr.u32 "
      "{4}, {3}, {5};",
      high, from, (((std::uint64_t{1} << shift) - divisor) << 32U) / divisor + 1, other, to, shift - 1);
}

class Integers {
 public:
  Integers(Body& body, const Specialization& known)
      : body_(body), sizes_(known.sizes), definitions_(body.definitions()) {
    for (std::size_t axis = 0; axis < 3; ++axis) {
      values_[Editable::thread.at(axis)] = {0, 1, 0, axis};
      values_[Editable::block.at(axis)] = {0, 0, 1, axis};
    }
  }

  /// It must see the instructions in order. A register of its own that is written once has its value
  /// wherever it is valid.
  std::optional<Instructions> simpler(const Instruction& one) {
    const std::string& type = one.words.back();
    if (!is_pure(one) || bytes_of_type(type) != 4 || type.find('f') != std::string::npos || one.has("sat") ||
        one.operands[0].kind != Operand::Kind::name)
      return std::nullopt;
    const std::string& to = one.operands[0].name;
    if (one.opcode() == "div" || one.opcode() == "rem") return without_division(one, type[0] == 's');
    const MaybeLinear value = value_of(one);
    if (!value || definitions_[to] < 0 || values_.contains(to) || body_.type_of(to).empty())
      return std::nullopt;
    values_[to] = *value;
    if (value->is_constant() || value->of_block != value->of_thread * sizes_.at(3 + value->axis))
      return std::nullopt;
    return code("mad.lo.u32 {}, {}, {}, {};", to, Editable::position.at(value->axis), value->of_thread,
                value->constant);
  }

 private:
  [[nodiscard]] MaybeLinear operand(const Instruction& one, std::size_t index) const {
    const Operand& from = one.operands.at(index);
    if (from.kind == Operand::Kind::number) return Linear{static_cast<std::uint32_t>(from.number)};
    const auto found =
        from.kind == Operand::Kind::name && from.number == 0 ? values_.find(from.name) : values_.end();
    return found != values_.end() ? MaybeLinear(found->second) : std::nullopt;
  }

  [[nodiscard]] MaybeLinear value_of(const Instruction& one) const {
    const std::string& opcode = one.opcode();
    if (opcode == "mov") return operand(one, 1);
    if (opcode == "add") return sum(operand(one, 1), operand(one, 2));
    if (opcode == "sub") return sum(operand(one, 1), product(operand(one, 2), Linear{UINT32_MAX}));
    if (opcode == "mul" && one.has("lo")) return product(operand(one, 1), operand(one, 2));
    if (opcode == "mad" && one.has("lo"))
      return sum(product(operand(one, 1), operand(one, 2)), operand(one, 3));
    const MaybeLinear shift = opcode == "shl" ? operand(one, 2) : std::nullopt;
    return shift && shift->is_constant() && shift->constant < 32
               ? product(operand(one, 1), Linear{1U << shift->constant})
               : std::nullopt;
  }

  std::optional<Instructions> without_division(const Instruction& one, bool is_signed) {
    const MaybeLinear divisor = operand(one, 2);
    if (!divisor || !divisor->is_constant() || divisor->constant < 2 || divisor->constant > INT32_MAX)
      return std::nullopt;
    const std::string &to = one.operands[0].name, from = text_of(one.operands[1]);
    if (one.opcode() == "div") return quotient(body_, to, from, divisor->constant, is_signed);
    const std::string whole = body_.add_register("b32");
    Instructions steps = quotient(body_, whole, from, divisor->constant, is_signed);
    append(steps, code("mad.lo.s32 {}, {}, -{}, {};", to, whole, divisor->constant, from));
    return steps;
  }

  Body& body_;
  std::array<std::uint32_t, 6> sizes_;
  std::unordered_map<std::string, int> definitions_;
  std::unordered_map<std::string, Linear> values_;
};

}  // namespace

void simplify_integers(Body& body, const Specialization& known) {
  Integers integers(body, known);
  body.replace([&](const Instruction& one) { return integers.simpler(one); });
}

}  // namespace lockstep::ptx
