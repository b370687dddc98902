#include <lockstep/ptx/threads/algebra.hpp>

namespace lockstep::ptx {
namespace {

/// The least p, up to `count / 2`, for which p times `factor` is so nearly a multiple of `divisor` that the
/// error does not add up to one over `count` values. It finds the divisor behind a compiler's reciprocal too.
std::optional<std::int64_t> period_of(Wide factor, Wide divisor, std::int64_t count) {
  // Euclid's algorithm gives the convergents of the continued fraction.
  Wide period = 1, earlier = 0;
  for (Wide error = magnitude(factor), before = divisor; error > (divisor - 1) / count;) {
    const Wide times = before / error;
    if (times > count) return std::nullopt;
    earlier = std::exchange(period, times * period + earlier);
    before = std::exchange(error, before % error);
    if (period > count / 2) return std::nullopt;
  }
  return period > 1 ? std::optional(static_cast<std::int64_t>(period)) : std::nullopt;
}

}  // namespace

void Algebra::bisect(const Formula& formula, Division::Kind kind) {
  const auto reach = [&](int k) { return magnitude(formula.factors[k]) * (box_.counts[k] - 1); };
  int widest = 0;
  for (int k = 1; k < most_variables; ++k) widest = reach(k) > reach(widest) ? k : widest;
  ask({kind, widest, box_.counts[widest] / 2});
}

void Algebra::need_each_value(const Formula& formula) {
  constexpr double most_pieces = 4096, fewest_threads = 512;
  const double points = formula.points(box_.counts);
  if (points > most_pieces || box_.size() < fewest_threads * points) return ask({Division::Kind::list});
  bisect(formula, Division::Kind::cut);
}

bool Algebra::is_negative(const Formula& formula) {
  Formula sum = formula.numerator();
  auto [least, greatest] = sum.range(box_.counts);
  if (least >= 0 || greatest < 0) return greatest < 0;
  const int k = static_cast<int>(std::ranges::max_element(sum.factors, {}, magnitude) - sum.factors.begin());
  if (sum.factors[k] < 0) sum = Formula{-1} - sum;
  const Wide step = std::exchange(sum.factors[k], 0);
  std::tie(least, greatest) = sum.range(box_.counts);
  // The values of that variable at which the sign depends on the others.
  const Wide count = box_.counts[k];
  const Wide first = std::max<Wide>(-floor_of(greatest, step), 0),
             end = std::min(-floor_of(least, step), count);
  constexpr Wide few = 4;
  if (end - first > few && 2 * (end - first) > count) {
    bisect(formula, Division::Kind::rough_cut);
  } else {
    ask({Division::Kind::cut, k,
         static_cast<std::int64_t>(first > 0     ? first
                                   : end < count ? end
                                                 : count / 2)});
  }
  return false;
}

Formula Algebra::linear(const Formula& formula) {
  if (formula.is_linear()) return formula;
  const Wide divisor = formula.divisor;
  Formula whole, rest = formula;
  for (int k = 0; k < most_variables; ++k) {
    whole.factors[k] = floor_of(formula.factors[k] + divisor / 2, divisor);
    rest.factors[k] -= whole.factors[k] * divisor;
  }
  const auto [least, greatest] = rest.range(box_.counts);
  whole.constant = least;
  if (least == greatest) return whole;
  for (int k = 0; k < most_variables; ++k) {
    const auto period = period_of(rest.factors[k], divisor, box_.counts[k]);
    if (!period) continue;
    const std::int64_t left_over = box_.counts[k] % *period;
    ask(left_over == 0 ? Division{Division::Kind::factor, k, *period}
                       : Division{Division::Kind::cut, k, box_.counts[k] - left_over});
  }
  constexpr Wide few = 8;
  constexpr double fewest_threads = 256;
  if (greatest - least > few && box_.size() < fewest_threads * static_cast<double>(greatest - least))
    ask({Division::Kind::list});
  rest.constant -= (least + (greatest - least + 1) / 2) * divisor;
  static_cast<void>(is_negative(rest));
  return {};
}

Formula Algebra::exact(const Value& value, Type type) {
  const Wide modulus = Wide{1} << type.bits, bias = type.is_signed ? modulus / 2 : 0;
  const Formula formula = value.formula() != nullptr ? *value.formula() : Formula{*value.constant()};
  const auto [least, greatest] = formula.range(box_.counts);
  const Wide turns = (least + bias) >> type.bits, most_turns = (greatest + bias) >> type.bits;
  if (turns == most_turns) return turns == 0 ? formula : sum(formula, {-turns * modulus});
  if (most_turns == turns + 1) {
    static_cast<void>(is_negative(sum(formula, {bias - most_turns * modulus})));
    return {};
  }
  const Formula plain = linear(formula);
  return plain - linear(floor_divided(plain + Formula{bias}, modulus)) * modulus;
}

}  // namespace lockstep::ptx
