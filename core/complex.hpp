// Complex numbers over doubles or lanes, with every rounding spelled out.
#pragma once

#include <lockstep/core/portable.hpp>

namespace lockstep {

template <class Real>
struct alignas(alignof(Real) > 16 ? alignof(Real) : 16) Complex {
  Real re, im;

  LOCKSTEP_HD friend Complex operator-(const Complex& z) { return {-z.re, -z.im}; }
  LOCKSTEP_HD friend Complex operator+(const Complex& a, const Complex& b) {
    return {a.re + b.re, a.im + b.im};
  }
  LOCKSTEP_HD friend Complex operator-(const Complex& a, const Complex& b) {
    return {a.re - b.re, a.im - b.im};
  }
  LOCKSTEP_HD friend Complex operator*(const Real& x, const Complex& z) { return {x * z.re, x * z.im}; }
  LOCKSTEP_HD friend Complex operator*(const Complex& a, const Complex& b) {
    return {fma(-a.im, b.im, a.re * b.re), fma(a.im, b.re, a.re * b.im)};
  }

  /// x z + sum
  LOCKSTEP_HD friend Complex fma(const Real& x, const Complex& z, const Complex& sum) {
    return {fma(x, z.re, sum.re), fma(x, z.im, sum.im)};
  }
  /// i x z + sum
  LOCKSTEP_HD friend Complex fma_i(const Real& x, const Complex& z, const Complex& sum) {
    return {fma(-x, z.im, sum.re), fma(x, z.re, sum.im)};
  }
  /// a b + sum
  LOCKSTEP_HD friend Complex fma(const Complex& a, const Complex& b, const Complex& sum) {
    return fma_i(a.im, b, fma(a.re, b, sum));
  }
};

}  // namespace lockstep
