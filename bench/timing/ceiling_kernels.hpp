#pragma once

#include <array>

#include <lockstep/core/kernel.hpp>

namespace lockstep {

/// Independent chains of FP64 fused multiply-adds, enough to fill the pipes of a GPU.
struct FmaChains {
  static constexpr int chains = 8;
  static constexpr int length = 4096;

  double* out;
  double factor;

  LOCKSTEP_HD void operator()(std::int64_t i) const {
    std::array<double, chains> x{};
    for (int k = 0; k < chains; ++k) x[k] = static_cast<double>(i + k);
#ifdef __CUDA_ARCH__
#pragma unroll 16
#endif
    for (int n = 0; n < length; ++n) {
      LOCKSTEP_UNROLL
      for (double& value : x) value = fma(value, factor, factor);
    }
    double sum = 0;
    for (const double value : x) sum += value;
    out[i] = sum;
  }
};

}  // namespace lockstep
