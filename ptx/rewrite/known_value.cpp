#include <bit>

#include <lockstep/ptx/code/tokens.hpp>
#include <lockstep/ptx/rewrite/known_value.hpp>
#include <lockstep/ptx/threads/value.hpp>

namespace lockstep::ptx {
namespace {

using Known = KnownValue;

/// Within these, no product of two values overflows.
constexpr Bounds safe_bounds{INT64_MIN, INT64_MAX};

bool is_integer_type(const std::string& type) {
  return type.size() <= 3 && std::string_view("sub").find(type[0]) != std::string_view::npos &&
         bytes_of_type(type) > 0;
}

Known between(Wide low, Wide high) {
  if (low == high) return Known::of(low);
  return safe_bounds.has({low, high}) ? Known{{}, Bounds{low, high}} : Known();
}

Known sum_of(const Known& a, const Known& b, Wide sign = 1) {
  if (a.sum && b.sum) return Known::of(Sum(*a.sum).add(*b.sum, sign));
  if (!a.bounds || !b.bounds) return {};
  return sign > 0 ? between(a.bounds->low + b.bounds->low, a.bounds->high + b.bounds->high)
                  : between(a.bounds->low - b.bounds->high, a.bounds->high - b.bounds->low);
}

Known product_of(const Known& a, const Known& b) {
  if (a == Known::of(0) || b == Known::of(0)) return Known::of(0);
  if (!a.bounds || !b.bounds || !safe_bounds.has(*a.bounds) || !safe_bounds.has(*b.bounds)) return {};
  const auto [low, high] = std::minmax({a.bounds->low * b.bounds->low, a.bounds->low * b.bounds->high,
                                        a.bounds->high * b.bounds->low, a.bounds->high * b.bounds->high});
  Known bounded = between(low, high);
  if (bounded.sum || !bounded.bounds || !a.sum || !b.sum) return bounded;
  if (b.constant() != nullptr) return Known::of(Sum().add(*a.sum, *b.constant()));
  return a.constant() != nullptr ? Known::of(Sum().add(*b.sum, *a.constant())) : bounded;
}

/// It rounds down. So the row of `y * width + x` is `y`, if `x` stays within it.
Known quotient_of(const Known& a, Wide divisor) {
  if (a.sum) {
    Sum whole, rest{a.sum->constant};
    for (const auto& [symbol, factor] : a.sum->factors) {
      if (factor % divisor == 0) {
        whole.factors[symbol] = factor / divisor;
      } else {
        rest.factors[symbol] = factor;
      }
    }
    whole.constant = floor_of(rest.bounds().low, divisor);
    if (whole.constant == floor_of(rest.bounds().high, divisor)) return Known::of(whole);
  }
  return between(floor_of(a.bounds->low, divisor), floor_of(a.bounds->high, divisor));
}

Known remainder_of(const Known& a, Wide divisor) {
  const Known quotient = quotient_of(a, divisor);
  return a.sum && quotient.sum ? Known::of(Sum(*a.sum).add(*quotient.sum, -divisor))
                               : between(0, divisor - 1);
}

/// The bounds of `a - b`, which are tighter if the two have symbols in common.
Bounds difference_of(const Known& a, const Known& b) {
  return a.sum && b.sum ? Sum(*a.sum).add(*b.sum, -1).bounds()
                        : Bounds{a.bounds->low - b.bounds->high, a.bounds->high - b.bounds->low};
}

Known comparison_of(const std::string& relation, const Known& a, const Known& b) {
  constexpr Wide far = Wide{1} << 100U;
  static const std::map<std::string, Bounds> differences{
      {"eq", {0, 0}},    {"ne", {0, 0}},   {"lt", {-far, -1}}, {"lo", {-far, -1}}, {"le", {-far, 0}},
      {"ls", {-far, 0}}, {"gt", {1, far}}, {"hi", {1, far}},   {"ge", {0, far}},   {"hs", {0, far}}};
  const Bounds wanted = differences.at(relation), found = difference_of(a, b);
  if (wanted.has(found) || found.low > wanted.high || wanted.low > found.high)
    return Known::of(wanted.has(found) == (relation != "ne") ? 1 : 0);
  const Sum difference = a.sum && b.sum ? Sum(*a.sum).add(*b.sum, -1) : Sum();
  if (difference.factors.size() != 1) return {};
  const auto [symbol, factor] = *difference.factors.begin();
  if (symbol->is_pointer || (factor != 1 && factor != -1)) return {};
  const auto [low, high] = std::minmax(
      {(wanted.low - difference.constant) * factor, (wanted.high - difference.constant) * factor});
  return {.condition = Condition{symbol, {low, high}, relation == "ne"}};
}

Known logic_of(const std::string& opcode, std::span<const Known> from) {
  const Wide* first = from[0].constant();
  if (opcode == "mov") return first != nullptr ? Known::of(*first != 0 ? 1 : 0) : Known();
  if (opcode == "not") return first != nullptr ? Known::of(1 - *first) : Known();
  const Wide* second = from[1].constant();
  const auto is = [](const Wide* value, bool truth) { return value != nullptr && (*value != 0) == truth; };
  if (opcode == "and" && (is(first, false) || is(second, false))) return Known::of(0);
  if (opcode == "or" && (is(first, true) || is(second, true))) return Known::of(1);
  if (first == nullptr || second == nullptr) return {};
  return Known::of(opcode == "and" || (opcode == "xor" && is(first, true) != is(second, true)) ? 1 : 0);
}

/// Both are unsigned.
Known bitwise(const std::string& opcode, Known a, Known b) {
  if (a.constant() != nullptr) std::swap(a, b);
  const auto unsigned_of = [](const Wide& value) { return static_cast<std::uint64_t>(value); };
  if (a.constant() != nullptr) {
    const std::uint64_t x = unsigned_of(*a.constant()), y = unsigned_of(*b.constant());
    return Known::of(opcode == "and" ? x & y : opcode == "or" ? x | y : x ^ y);
  }
  if (a.bounds->low < 0 || b.bounds->low < 0) return {};
  const auto all_ones = [&](Wide most) { return (Wide{1} << std::bit_width(unsigned_of(most))) - 1; };
  if (b.constant() == nullptr || opcode != "and") {
    // A compiler adds with `or` where the low bits are known to be 0.
    if (b.constant() != nullptr && remainder_of(a, all_ones(*b.constant()) + 1) == Known::of(0))
      return sum_of(a, b);
    return between(0, opcode == "and" ? std::min(a.bounds->high, b.bounds->high)
                                      : all_ones(std::max(a.bounds->high, b.bounds->high)));
  }
  const Wide mask = *b.constant() & all_ones(a.bounds->high);
  if (mask == all_ones(mask)) return remainder_of(a, mask + 1);
  const Wide cleared = all_ones(a.bounds->high) - mask;
  return cleared == all_ones(cleared) ? product_of(quotient_of(a, cleared + 1), Known::of(cleared + 1))
                                      : between(0, std::min(mask, a.bounds->high));
}

/// The instructions for which the type's sign matters.
Known of_typed_integers(const Instruction& one, const Known& a, const Known& b) {
  const std::string& opcode = one.opcode();
  if (opcode == "setp") return comparison_of(one.words[1], a, b);
  if (opcode == "and" || opcode == "or" || opcode == "xor") return bitwise(opcode, a, b);
  if (opcode == "min" || opcode == "max") {
    const Bounds difference = difference_of(a, b);
    if (difference.high <= 0 || difference.low >= 0)
      return (difference.high <= 0) == (opcode == "min") ? a : b;
    const auto pick = [&](Wide x, Wide y) { return opcode == "min" ? std::min(x, y) : std::max(x, y); };
    return between(pick(a.bounds->low, b.bounds->low), pick(a.bounds->high, b.bounds->high));
  }
  if ((opcode != "div" && opcode != "rem") || b.constant() == nullptr || *b.constant() <= 0 ||
      a.bounds->low < 0)
    return {};
  return opcode == "div" ? quotient_of(a, *b.constant()) : remainder_of(a, *b.constant());
}

Known of_integers(const Instruction& one, std::span<const Known> from) {
  const std::string &opcode = one.opcode(), &type = one.words.back();
  // The low bits of a sum do not depend on a sign, so a constant may have the one that keeps it small.
  const auto low_bits = [&](std::size_t i) {
    return from[i].constant() != nullptr ? from[i].as('s' + type.substr(1)) : from[i];
  };
  if (opcode == "add" || opcode == "sub") return sum_of(low_bits(0), low_bits(1), opcode == "add" ? 1 : -1);
  if (opcode == "neg" || opcode == "not") return sum_of(Known::of(opcode == "neg" ? 0 : -1), low_bits(0), -1);
  if (opcode == "mul" || opcode == "mad") {
    const Known product = one.has("lo")     ? product_of(low_bits(0), low_bits(1))
                          : one.has("wide") ? product_of(from[0].as(type), from[1].as(type))
                                            : Known();
    return opcode == "mul" ? product : sum_of(product, one.has("lo") ? low_bits(2) : from[2]);
  }
  if (opcode == "shl" || opcode == "shr") {
    const Known places = from[1].as("u32");
    if (places.constant() == nullptr || *places.constant() >= Wide{8} * bytes_of_type(type)) return {};
    const Wide power = Wide{1} << static_cast<unsigned>(*places.constant());
    return opcode == "shl" ? product_of(low_bits(0), Known::of(power)) : quotient_of(from[0].as(type), power);
  }
  if (opcode == "cvt") {
    const std::string& to = one.words.at(one.words.size() - 2);
    if (one.words.size() != 3 || !is_integer_type(to)) return {};
    return bytes_of_type(to) == 4 && bytes_of_type(type) == 8 ? from[0] : from[0].as(type).as(to);
  }
  if (opcode == "abs") return from[0].as(type).bounds->low >= 0 ? from[0].as(type) : Known();
  return from.size() == 2 && one.words.size() == (opcode == "setp" ? 3 : 2)
             ? of_typed_integers(one, from[0].as(type), from[1].as(type))
             : Known();
}

Known without_origins(const Instruction& one, std::span<const Known> from) {
  const std::string &opcode = one.opcode(), &type = one.words.back();
  if (one.operands[0].kind != Operand::Kind::name || one.has("sat") ||
      std::ranges::count(one.operands, Operand::Kind::list, &Operand::kind) > 0)
    return {};
  if (type == "pred") return logic_of(opcode, from);
  if (opcode == "mov" || (opcode == "cvta" && one.has("global"))) return from[0];
  if (opcode == "selp")
    return from[2].constant() != nullptr ? from[*from[2].constant() != 0 ? 0 : 1] : from[0].joined(from[1]);
  return is_integer_type(type) ? of_integers(one, from) : Known();
}

}  // namespace

Sum& Sum::add(const Sum& other, Wide factor) {
  constant += other.constant * factor;
  for (const auto& [symbol, own] : other.factors) {
    if ((factors[symbol] += own * factor) == 0) factors.erase(symbol);
  }
  return *this;
}

Bounds Sum::bounds() const {
  Bounds all{constant, constant};
  for (const auto& [symbol, factor] : factors) {
    all.low += factor * (factor > 0 ? symbol->bounds.low : symbol->bounds.high);
    all.high += factor * (factor > 0 ? symbol->bounds.high : symbol->bounds.low);
  }
  return all;
}

bool Sum::has_pointer() const {
  int count = 0;
  for (const auto& [symbol, factor] : factors) count += !symbol->is_pointer ? 0 : factor == 1 ? 1 : 2;
  return count == 1;
}

Known Known::of(Sum sum) {
  Known value;
  for (const auto& [symbol, factor] : Sum(sum).factors) {
    value.origins |= symbol->origins;
    if (symbol->bounds.low == symbol->bounds.high) sum.add({-symbol->bounds.low, {{symbol, 1}}}, -factor);
  }
  if (sum.factors.empty()) sum.constant = static_cast<std::int64_t>(sum.constant);
  if (safe_bounds.has(sum.bounds())) value.bounds = (value.sum = std::move(sum))->bounds();
  return value;
}

// A pointer does not wrap round, whatever is added to it.
Known Known::as(const std::string& type) const {
  const int bits = 8 * bytes_of_type(type);
  const bool is_signed = type[0] == 's';
  if (constant() != nullptr) {
    const std::uint64_t low =
        extended(static_cast<std::uint64_t>(*constant()), {static_cast<std::uint8_t>(bits), is_signed});
    const Wide exact = is_signed ? Wide{static_cast<std::int64_t>(low)} : Wide{low};
    return {Sum{exact}, Bounds{exact, exact}};
  }
  const Wide count = Wide{1} << bits;
  const Bounds all = is_signed ? Bounds{-count / 2, count / 2 - 1} : Bounds{0, count - 1};
  return bounds && (all.has(*bounds) || (bits == 64 && sum && sum->has_pointer())) ? *this
                                                                                   : Known{{}, all, origins};
}

Known Known::joined(const Known& other) const {
  if (*this == other) return *this;
  Known either{.origins = origins | other.origins};
  if (bounds && other.bounds)
    either.bounds = {std::min(bounds->low, other.bounds->low), std::max(bounds->high, other.bounds->high)};
  return either;
}

Known result_of(const Instruction& instruction, std::span<const Known> sources) {
  Known result = without_origins(instruction, sources);
  if (result.sum) return Known::of(std::move(*result.sum));
  if (result.bounds && !safe_bounds.has(*result.bounds)) result.bounds.reset();
  const std::string& opcode = instruction.opcode();
  if (opcode == "selp" || opcode == "setp" || (opcode != "mov" && instruction.words.back()[0] == 'f'))
    return result;
  for (const Known& source : sources) result.origins |= source.origins;
  return result;
}

std::optional<Instructions> code_for(const Sum& sum, const std::string& to) {
  std::string text = fmt::format("mov.b64 {}, 0;", to);
  for (const auto& [symbol, factor] : sum.factors) {
    if (!Bounds{INT32_MIN, INT32_MAX}.has({factor, factor}) || (symbol->is_pointer && factor != 1))
      return std::nullopt;
    text += symbol->is_pointer
                ? fmt::format("add.s64 {0}, {0}, {1};", to, symbol->name)
                : fmt::format("mad.wide.s32 {0}, {1}, {2}, {0};", to, symbol->name, static_cast<int>(factor));
  }
  return instructions_of(text);
}

}  // namespace lockstep::ptx
