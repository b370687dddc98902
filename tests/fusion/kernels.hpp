// Functors for the tests of fusion. kernels.cu has their device code.
#pragma once

#include <lockstep/core/kernel.hpp>

namespace lockstep::test {

/// The element `stride * i + offset` of a row, or 1 beyond an end of the row or a side of its grid.
struct Term {
  const double* row = nullptr;
  std::int64_t length = 0;  ///< 0 if there is no term
  std::int64_t offset = 0, stride = 1;
  std::int64_t width = 1, dx = 0;
  std::int64_t pitch = 0;  ///< from one row to the next

  LOCKSTEP_HD double operator()(std::int64_t i, int number) const {
    const std::int64_t at = stride * i + offset;
    const std::int64_t x = i % width + dx;
    return at >= 0 && at < length && x >= 0 && x < width ? row[number * pitch + at] : 1;
  }
};

/// In each of one or two rows, a weighted mean of the terms, and of the old value unless `keep` is 0.
struct Blend {
  double* out;
  Term a{}, b{}, c{};
  double keep = 0;
  std::int64_t pitch = 0;  ///< 0 for one row

  LOCKSTEP_HD void operator()(std::int64_t i) const {
    blend(i, 0);
    if (pitch != 0) blend(i, 1);
  }

  LOCKSTEP_HD void blend(std::int64_t i, int number) const {
    double sum = 0.31 * a(i, number) - 0.23 * b(i, number) + 0.17 * c(i, number) + static_cast<double>(i % 7);
    if (keep != 0) sum += keep * out[number * pitch + i];
    out[number * pitch + i] = sum;
  }
};

struct Mean {
  double* out;
  const double* values;
  std::int64_t count;

  LOCKSTEP_HD void operator()(std::int64_t /*i*/) const {
    double sum = 0;
    for (std::int64_t k = 0; k < count; ++k) sum += values[k];
    *out = sum / static_cast<double>(count);
  }
};

/// Its ring closes at index 0, which offsets cannot say.
struct FromTheLeft {
  double* out;
  const double* in;
  std::int64_t size;
  LOCKSTEP_HD void operator()(std::int64_t i) const { out[i] = in[i > 0 ? i - 1 : size - 1]; }
};

/// `above` lies a row before `in`, and so outside it.
struct FromAbove {
  double* out;
  const double* above;
  const double* in;
  std::int64_t width;
  LOCKSTEP_HD void operator()(std::int64_t i) const { out[i] = in[i] + (i >= width ? above[i] : 0); }
};

struct Halve {
  double* x;
  LOCKSTEP_HD void operator()(std::int64_t i) const { x[i] /= 2; }
};

/// It writes in every step before the 50th, and then in none.
struct Fade {
  double* out;
  const std::int64_t* step;
  LOCKSTEP_HD void operator()(std::int64_t i) const {
    if (*step < 50) out[i] = static_cast<double>(i);
  }
};

/// From step 100 on, it reads its neighbour too.
struct LateNeighbour {
  double* out;
  const double* in;
  const std::int64_t* step;
  std::int64_t size;

  LOCKSTEP_HD void operator()(std::int64_t i) const {
    out[i] = in[i] + (*step >= 100 && i + 1 < size ? in[i + 1] : 0);
  }
};

/// It reads one array by two routes.
struct FromBoth {
  double* out;
  const double* in;
  const double* const* table;
  LOCKSTEP_HD void operator()(std::int64_t i) const { out[i] = (in[i] + table[0][i]) / 2; }
};

#ifdef __CUDACC__
static __constant__ double set_by_the_host;
#endif

/// What a fused kernel could not do as the functor's own launch does.
template <bool UsesVariable>
struct Unfit {
  double* x;
  LOCKSTEP_HD void operator()(std::int64_t i) const {
#ifdef __CUDA_ARCH__
    x[i] += UsesVariable ? set_by_the_host : blockIdx.x;
#else
    x[i] += 1;
#endif
  }
};

}  // namespace lockstep::test
