#include <bit>

#include <lockstep/ptx/threads/algebra.hpp>
#include <lockstep/ptx/threads/integers.hpp>

namespace lockstep::ptx {
namespace {

/// With factors and divisors below this, no range overflows.
constexpr double largest_term = 0x1p120;

Wide signed_value(Wide bits, Statement::Type type) {
  return static_cast<std::int64_t>(extended(static_cast<std::uint64_t>(bits), {type.bits, true}));
}

/// Right modulo 2 to the bits of the type.
Formula formula_of(const Value& value, Statement::Type type) {
  return value.formula() != nullptr ? *value.formula() : Formula{signed_value(*value.constant(), type)};
}

/// The same bits of a linear formula, with the smallest terms.
Formula reduced(Formula formula, Statement::Type type) {
  formula.constant = signed_value(formula.constant, type);
  for (Wide& factor : formula.factors) factor = signed_value(factor, type);
  return formula;
}

double reach_of(const Formula& formula, const Counts& counts) {
  const auto [least, greatest] = formula.numerator().range(counts);
  return static_cast<double>(std::max({-least, greatest, Wide{1}}));
}

std::uint64_t origin_of(Statement::Kind kind, Statement::Type type, const Value& a, const Value& b) {
  using enum Statement::Kind;
  if (a.origin == Value::mixed_origin || b.origin == Value::mixed_origin)
    return kind == less || kind == equal ? 0 : Value::mixed_origin;
  const bool aligns = kind == bit_and && b.constant() != nullptr && *b.constant() >> window_shift == 0xf;
  if (type.bits < 64 || (kind != add && kind != subtract && kind != convert && !aligns)) return 0;
  return b.origin == 0 ? a.origin : kind == add && a.origin == 0 ? b.origin : Value::mixed_origin;
}

}  // namespace

Value Algebra::apply(Kind kind, Type type, const Value& a, const Value& b) {
  Value result;
  if (a.cause() != nullptr || b.cause() != nullptr) {
    result = of_unknown(kind, type, a, b);
  } else if (a.formula() == nullptr && b.formula() == nullptr) {
    result = computed(kind, type, a, b);
  } else if (b.constant() != nullptr && extended(*b.constant(), type) == 0 &&
             (kind == Kind::divide || kind == Kind::remainder)) {
    result = {Cause::instruction};
  } else {
    const Formula formula = of_formulas(kind, type, a, b);
    result = Value::of(formula.is_linear() && kind != Kind::convert ? reduced(formula, type) : formula,
                       box_.counts);
  }
  result.origin = origin_of(kind, type, a, b);
  return result;
}

// A guard such as `i < n && x > 0` is false for some threads whatever the data.
Value Algebra::of_unknown(Kind kind, Type type, const Value& a, const Value& b) {
  const Value &unknown = a.cause() != nullptr ? a : b, &other = a.cause() != nullptr ? b : a;
  const bool may_absorb = kind == Kind::bit_and || kind == Kind::bit_or || kind == Kind::multiply;
  if (!may_absorb || (other.constant() == nullptr && (type.bits > 1 || other.cause() != nullptr)))
    return {unknown.what};
  const std::uint64_t bits = extended(settled(other), {type.bits, true});
  return bits == (kind == Kind::bit_or ? ~std::uint64_t{0} : 0) ? Value{extended(bits, {type.bits})}
                                                                : Value{unknown.what};
}

Formula Algebra::of_formulas(Kind kind, Type type, const Value& a, const Value& b) {
  const Formula x = formula_of(a, type), y = formula_of(b, type);
  switch (kind) {
    case Kind::add:
      return sum(x, y);
    case Kind::subtract:
      return difference(x, y);
    case Kind::convert:
      return exact(a, type);
    case Kind::bit_and:
    case Kind::bit_or:
    case Kind::bit_xor:
      return b.constant() != nullptr ? of_bits(kind, type, a, b) : of_bits(kind, type, b, a);
    case Kind::less:
    case Kind::equal:
    case Kind::minimum:
    case Kind::maximum: {
      const Formula first = exact(a, type), excess = difference(first, exact(b, type));
      const bool is_less = is_negative(excess);
      if (kind == Kind::minimum || kind == Kind::maximum) return is_less == (kind == Kind::minimum) ? x : y;
      return {(kind == Kind::less ? is_less : !is_less && is_negative(sum(excess, {-1}))) ? 1 : 0};
    }
    case Kind::multiply:
    case Kind::multiply_high:
      if (a.constant() != nullptr) return of_formulas(kind, type, b, a);
      break;
    default:
      break;
  }
  if (b.constant() == nullptr || kind == Kind::count_ones || kind == Kind::leading_zeros ||
      kind == Kind::truncate) {
    const bool is_product = kind == Kind::multiply || kind == Kind::multiply_high;
    need_each_value(
        b.constant() != nullptr || (is_product && x.points(box_.counts) < y.points(box_.counts)) ? x : y);
    return {};
  }
  const auto power = Wide{1} << std::min<std::uint32_t>(*b.constant(), type.bits);
  if (kind == Kind::multiply || kind == Kind::shift_left)
    return reduced(linear(x), type) * (kind == Kind::multiply ? y.constant : signed_value(power, type));
  const Formula value = exact(a, type);
  if (kind == Kind::shift_right) return floor_divided(value, power);
  const Wide other = exact(b, type).constant;
  if (kind == Kind::divide) return truncated_quotient(value, other);
  if (kind == Kind::remainder) return difference(value, linear(truncated_quotient(value, other)) * other);
  const Formula factor = linear(value);
  if (reach_of(factor, box_.counts) * static_cast<double>(magnitude(other)) < largest_term)
    return floor_divided(factor * other, Wide{1} << type.bits);
  need_each_value(factor);
  return {};
}

// If only one is a constant, it is the second.
Formula Algebra::of_bits(Kind kind, Type type, const Value& a, const Value& b) {
  constexpr int most_edges = 4;
  const Formula x = linear(formula_of(a, type)), y = linear(formula_of(b, type));
  const auto fits_below = [&](const Formula& low, const Formula& high) {
    const auto [least, greatest] = low.range(box_.counts);
    Wide bits = high.constant;
    for (const Wide factor : high.factors) bits |= factor;
    return least >= 0 && greatest < (bits & -bits);
  };
  Formula both;
  if (!fits_below(x, y) && !fits_below(y, x)) {
    const std::uint64_t mask = extended(static_cast<std::uint64_t>(y.constant), {type.bits});
    const std::uint64_t edges = extended(mask ^ (mask << 1U), {type.bits});
    if (b.constant() == nullptr || std::popcount(edges) > most_edges)
      need_each_value(b.constant() == nullptr && y.points(box_.counts) < x.points(box_.counts) ? y : x);
    // The bits from one place upwards are added where the mask begins, and taken away where it ends.
    for (unsigned place = 0; !division && place < type.bits; ++place) {
      const Wide power = Wide{1} << place;
      if ((edges >> place & 1U) != 0)
        both = both + linear(floor_divided(x, power)) * ((mask >> place & 1U) != 0 ? power : -power);
    }
  }
  return kind == Kind::bit_and ? both : x + y - both * (kind == Kind::bit_or ? 1 : 2);
}

Formula Algebra::sum(Formula a, Formula b) {
  if (a.is_linear()) std::swap(a, b);
  b = linear(b);
  if (reach_of(b, box_.counts) * static_cast<double>(a.divisor) + reach_of(a, box_.counts) > largest_term)
    a = linear(a);
  return a + b * a.divisor;
}

Formula Algebra::difference(const Formula& a, const Formula& b) {
  Formula negated = b * -1;
  negated.constant += b.divisor - 1;
  return sum(a, negated);
}

// The division waits, since a compiler divides by a constant in several steps, of which only the last is
// linear.
Formula Algebra::floor_divided(Formula formula, Wide divisor) {
  if (static_cast<double>(formula.divisor) * static_cast<double>(divisor) > largest_term)
    formula = linear(formula);
  formula.divisor *= divisor;
  return formula;
}

Formula Algebra::truncated_quotient(const Formula& formula, Wide divisor) {
  const bool is_below_zero = is_negative(formula);
  const Formula size = floor_divided(is_below_zero ? difference({}, formula) : formula, magnitude(divisor));
  return is_below_zero == (divisor < 0) ? size : difference({}, size);
}

std::uint64_t Algebra::settled(const Value& value) {
  if (value.constant() != nullptr) return *value.constant();
  if (value.lanes() != nullptr) {
    ask({.kind = Division::Kind::partition, .values = value});
    return 0;
  }
  const auto [least, greatest] = value.formula()->range(box_.counts);
  static_cast<void>(is_negative(sum(*value.formula(), {-least - (greatest - least + 1) / 2})));
  return static_cast<std::uint64_t>(least);
}

}  // namespace lockstep::ptx
