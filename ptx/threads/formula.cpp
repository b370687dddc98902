#include <lockstep/ptx/threads/formula.hpp>

namespace lockstep::ptx {

Wide floor_of(Wide numerator, Wide divisor) {
  if (divisor == 1) return numerator;
  const Wide quotient = numerator / divisor;
  return quotient * divisor > numerator ? quotient - 1 : quotient;
}

std::pair<Wide, Wide> Formula::range(const Counts& counts) const {
  Wide least = constant, greatest = constant;
  for (int k = 0; k < most_variables; ++k)
    (factors[k] < 0 ? least : greatest) += factors[k] * (counts[k] - 1);
  return {floor_of(least, divisor), floor_of(greatest, divisor)};
}

double Formula::points(const Counts& counts) const {
  double points = 1;
  for (int k = 0; k < most_variables; ++k) points *= factors[k] != 0 ? static_cast<double>(counts[k]) : 1;
  return points;
}

Formula operator+(Formula a, const Formula& b) {
  a.constant += b.constant;
  for (int k = 0; k < most_variables; ++k) a.factors[k] += b.factors[k];
  return a;
}

Formula operator*(Formula a, Wide factor) {
  a.constant *= factor;
  for (Wide& own : a.factors) own *= factor;
  return a;
}

double Box::size() const {
  double size = 1;
  for (const std::int64_t count : counts) size *= static_cast<double>(count);
  return size;
}

void Substitution::apply_to(Formula& formula) const {
  Wide& own = formula.factors[variable];
  if (kind == Kind::part) formula.constant += own * first;
  if (kind == Kind::part && count == 1) own = 0;
  if (kind != Kind::part) formula.factors[other] = kind == Kind::factor ? own * count : 0;
}

void Substitution::apply_to(Counts& counts) const {
  if (kind == Kind::factor) counts[other] = counts[variable] / count;
  counts[variable] = kind == Kind::merge ? counts[variable] * std::exchange(counts[other], 1) : count;
}

}  // namespace lockstep::ptx
