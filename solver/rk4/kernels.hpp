#pragma once

#include <lockstep/core/kernel.hpp>

namespace lockstep::rk4 {

/// dz/dt = i |z|^2 z, for z = x + i y: each rotor turns at the square of its radius.
struct Rotate {
  const double* z;  ///< a row of x, then a row of y
  double* slope;
  std::int64_t rotors;

  LOCKSTEP_HD void operator()(std::int64_t i) const {
    const double x = z[i];
    const double y = z[rotors + i];
    const double rate = fma(x, x, y * y);
    slope[i] = -rate * y;
    slope[rotors + i] = rate * x;
  }
};

}  // namespace lockstep::rk4
