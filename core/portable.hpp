// Marks the functions that are written once and compiled for both host and device.
#pragma once

#include <cmath>
#include <type_traits>

#ifdef __CUDACC__
#define LOCKSTEP_HD __host__ __device__ __forceinline__
#else
#define LOCKSTEP_HD [[gnu::always_inline]] inline
#endif

#ifdef __CUDA_ARCH__
#define LOCKSTEP_UNROLL _Pragma("unroll")
#else
#define LOCKSTEP_UNROLL
#endif

namespace lockstep {

/// Contraction is off in every build, so a multiply-add is fused exactly where the source says `fma`.
using std::fma;

/// Calls `body(std::integral_constant<int, value>())`, for a value from `Low` to `High`.
template <int Low, int High, class Body>
LOCKSTEP_HD void with_constant(int value, Body body) {
  if constexpr (Low < High) {
    if (value != Low) return with_constant<Low + 1, High>(value, body);
  }
  body(std::integral_constant<int, Low>());
}

}  // namespace lockstep
