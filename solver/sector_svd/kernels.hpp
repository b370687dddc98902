#pragma once

#include <cstdint>

#include <lockstep/core/portable.hpp>

namespace lockstep::sector_svd {

/// Column-major; `to` has `columns` rows.
template <class Real>
struct Transpose {
  const Real* from;
  Real* to;
  std::int64_t rows, columns;

  LOCKSTEP_HD void operator()(std::int64_t i) const { to[i] = from[i % columns * rows + i / columns]; }
};

}  // namespace lockstep::sector_svd
