// Functors for the solvers that tests define. small_kernels.cu has their device code.
#pragma once

#include <lockstep/api/double_double.hpp>
#include <lockstep/core/kernel.hpp>

namespace lockstep::test {

/// out[i] = keep out[i] + a[i] / 4 + b[i + 1] / 8 + constant. It touches no term that is null or 0.
struct Mix {
  double* out;
  const double* a = nullptr;
  const double* b = nullptr;
  double keep = 0.5;
  double constant = 0.25;
  std::int64_t size = 1;

  LOCKSTEP_HD void operator()(std::int64_t i) const {
    double sum = constant;
    if (keep != 0) sum += keep * out[i];
    if (a != nullptr) sum += a[i] / 4;
    if (b != nullptr) sum += b[(i + 1) % size] / 8;
    out[i] = sum;
  }
};

/// Neither lets a NaN through.
struct AddWhole {
  double* out;
  const int* a;
  LOCKSTEP_HD void operator()(std::int64_t i) const { out[i] += a[i]; }
};
struct KeepLarger {
  double* out;
  const double* a;
  LOCKSTEP_HD void operator()(std::int64_t i) const { out[i] = fmax(out[i] / 2, a[i]); }
};

struct AddIfLarge {
  double* out;
  const int* a;
  LOCKSTEP_HD void operator()(std::int64_t i) const { out[i] += a[i] > 1000 ? 2 : 1; }
};

struct LookUp {
  double* out;
  const double* table;
  const double* where;
  LOCKSTEP_HD void operator()(std::int64_t i) const { out[i] += table[static_cast<int>(where[i])]; }
};

struct Drive {
  double strength;
  std::int64_t count;
};
struct SetDrive {
  Drive* drive;
  LOCKSTEP_HD void operator()(std::int64_t /*i*/) const { *drive = {2, 3}; }
};
struct UseDrive {
  double* out;
  const Drive* drive;
  LOCKSTEP_HD void operator()(std::int64_t i) const { out[i] += drive->strength; }
};

/// As a function of the C library may be, it is one unit in the last place larger on a GPU.
struct RoundsByProcessor {
  float* x;
  LOCKSTEP_HD void operator()(std::int64_t i) const {
#ifdef __CUDA_ARCH__
    x[i] = nextafterf(3, 4);
#else
    x[i] = 3;
#endif
  }
};

struct EveryOperation {
  DoubleDouble* x;
  const DoubleDouble* y;
  LOCKSTEP_HD void operator()(std::int64_t i) const {
    x[i] = fma(x[i], y[i], sqrt(abs(x[i] - y[i]))) / (0.3 * x[i] + y[i] * y[i]);
  }
};

/// A tile kernel for a GPU: out[block] += the number of blocks in its cluster.
struct AddClusterSize {
  static constexpr int max_threads = 1;
  double* out;

  template <class Block>
  LOCKSTEP_HD void operator()([[maybe_unused]] Block& block) const {
#if __CUDA_ARCH__ >= 900
    out[block.index()] += __clusterSizeInBlocks();
#endif
  }
};

/// Its device code is PTX for compute capability 7.5, so it cannot wait for the kernel ahead.
struct OldMix : Mix {};
/// Its device code runs only on compute capability 7.5.
struct MixWithoutCode : Mix {};

/// A chaotic map, to which `rounding` is added in every step, and `kick` in one.
struct Logistic {
  double* x;
  const std::int64_t* step;
  double rounding = 0;
  std::int64_t kicked_step = -1;
  double kick = 0;

  LOCKSTEP_HD void operator()(std::int64_t i) const {
    x[i] = 3.9 * x[i] * (1 - x[i]) + rounding + (*step == kicked_step ? kick : 0);
  }
};

}  // namespace lockstep::test
