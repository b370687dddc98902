#pragma once

#include <lockstep/core/kernel.hpp>

namespace lockstep::mlp {

/// Adds the bias and applies softsign, z / (1 + |z|). Each sample of the batch is a row of `width` values.
struct Activate {
  const double* product;
  const double* bias;
  double* out;
  std::int64_t width;

  LOCKSTEP_HD void operator()(std::int64_t i) const {
    const double z = product[i] + bias[i % width];
    out[i] = z / (1 + std::abs(z));
  }
};

}  // namespace lockstep::mlp
