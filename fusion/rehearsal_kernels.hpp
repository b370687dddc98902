#pragma once

#include <cmath>
#include <cstring>

#include <lockstep/core/kernel.hpp>

namespace lockstep::fusion {

/// Which NaN an instruction passes on depends on the order of its operands, which the compiler is free to
/// choose. This gives all NaNs the same bits.
template <class Real>
struct UnifyNans {
  Real* values;

  LOCKSTEP_HD void operator()(std::int64_t i) const {
    if (std::isnan(values[i])) std::memset(values + i, 0xff, sizeof(Real));
  }
};

/// Finds the lowest and the highest of each run of `length` values.
template <class Real>
struct FindSpans {
  static constexpr std::int64_t length = 256;

  const Real* values;
  std::int64_t count;
  Real* ends;

  LOCKSTEP_HD void operator()(std::int64_t run) const {
    Real low = HUGE_VALF;
    Real high = -HUGE_VALF;
    for (std::int64_t i = run * length; i < (run + 1) * length && i < count; ++i) {
      low = values[i] < low ? values[i] : low;
      high = values[i] > high ? values[i] : high;
    }
    ends[2 * run] = low;
    ends[2 * run + 1] = high;
  }
};

/// Moves each value a little, by its own amount. They keep within their span, so an index that is computed
/// from one stays valid.
template <class Real>
struct Roughen {
  Real* values;
  Real low, high;
  std::uint64_t seed;

  LOCKSTEP_HD void operator()(std::int64_t i) const {
    constexpr Real most = 0x1p-8;
    constexpr std::uint64_t odd = 0x9e37'79b9'7f4a'7c15;
    std::uint64_t noise = (seed + i) * odd;
    noise = (noise ^ noise >> 32U) * odd >> 52U;
    const Real from_high = low < high ? low : high == 0 ? most : 0;
    const Real way = (values[i] < high ? high : from_high) - values[i];
    if (std::isfinite(way)) values[i] += way * most * static_cast<Real>(noise) / 4096;
  }
};

}  // namespace lockstep::fusion
