// Elementary functions built from + - * / and fma. Those of CUDA and glibc differ in the last bit, from
// each other and between versions; these give the same bits everywhere, within 2 ULPs of the true value.
#pragma once

#include <cstdint>
#include <cstring>

#include <lockstep/core/portable.hpp>

namespace lockstep::portable {

// ln 2 in two parts. The first has 32 significant bits, so its product with an exponent is exact.
inline constexpr double ln2_high = 0x1.62e42feep-1;
inline constexpr double ln2_low = 0x1.a39ef35793c76p-33;

/// 2^n for n from -1022 to 1023.
LOCKSTEP_HD double power_of_two(int n) {
  const std::uint64_t bits = static_cast<std::uint64_t>(n + 1023) << 52U;
  double value = 0;
  std::memcpy(&value, &bits, sizeof value);
  return value;
}

LOCKSTEP_HD double exp(double x) {
  if (x < -746.0) return 0.0;
  if (!(x < 710.0)) return x * 0x1p1023;  // infinity, or the NaN that came in
  constexpr double rounder = 0x1.8p52;    // adding it rounds to a whole number
  const double n = fma(x, 0x1.71547652b82fep0, rounder) - rounder;
  const double r = fma(-n, ln2_low, fma(-n, ln2_high, x));
  // |r| <= ln(2) / 2, where the Taylor series is complete at r^13 / 13!.
  double coefficient = 1.0 / 6227020800.0;
  double sum = coefficient;
  LOCKSTEP_UNROLL
  for (int k = 13; k > 2; --k) {
    coefficient *= k;
    sum = fma(sum, r, coefficient);
  }
  sum = fma(fma(sum, r, 1.0), r, 1.0);
  // Two factors, since 2^n itself may be subnormal or too large.
  const int half = static_cast<int>(n) / 2;
  return sum * power_of_two(half) * power_of_two(static_cast<int>(n) - half);
}

/// The natural logarithm of a finite x > 0.
LOCKSTEP_HD double log(double x) {
  int exponent = 0;
  double mantissa = std::frexp(x, &exponent);  // exact
  if (mantissa < 0x1.6a09e667f3bcdp-1) {       // sqrt(1/2)
    mantissa *= 2;
    --exponent;
  }
  // ln(1 + f) = 2 atanh(z) = f - z (f - 2 z^2 / 3 - 2 z^4 / 5 - ...), with z = f / (2 + f).
  const double f = mantissa - 1;
  const double z = f / (2 + f);
  double series = 0;
  for (int k = 23; k >= 3; k -= 2) series = (series + 2.0 / k) * (z * z);
  const double n = exponent;
  return fma(n, ln2_high, fma(n, ln2_low, fma(z, series - f, f)));
}

/// base^exponent for a finite base > 0. The error grows with |exponent ln(base)|.
LOCKSTEP_HD double pow(double base, double exponent) { return exp(exponent * log(base)); }

}  // namespace lockstep::portable
