// Weighted Jacobi for A x = b, with 2.5 on the diagonal of A, -1 beside it, and b = 1.
#pragma once

#include <lockstep/core/reduce.hpp>

namespace lockstep::jacobi {

inline constexpr double diagonal = 2.5;

/// b - A x at one unknown
LOCKSTEP_HD double residual(double left, double x, double right) {
  return fma(-diagonal, x, 1.0 + (left + right));
}

/// One sweep at one unknown. `weight` is omega over the diagonal.
LOCKSTEP_HD double relaxed(double weight, double left, double x, double right) {
  return fma(weight, residual(left, x, right), x);
}

/// A vector that reads as zero beyond its ends.
struct Unknowns {
  const double* x;
  std::int64_t size;

  LOCKSTEP_HD double operator[](std::int64_t i) const { return i >= 0 && i < size ? x[i] : 0.0; }
};

/// How far a solve has come.
struct Progress {
  double residual;  ///< max |b - A x|
  std::int32_t iterations;
  std::int32_t keep_going;
};

struct Sweep {
  Unknowns in;
  double* out;
  double weight;

  LOCKSTEP_HD void operator()(std::int64_t i) const { out[i] = relaxed(weight, in[i - 1], in[i], in[i + 1]); }
};

struct ResidualSize {
  Unknowns x;

  LOCKSTEP_HD double operator()(std::int64_t i) const { return std::abs(residual(x[i - 1], x[i], x[i + 1])); }
};

/// The residual from unknown `first` on: that of a halo is wrong, and must not count.
struct OwnedResidualSize {
  ResidualSize all;
  std::int64_t first;

  LOCKSTEP_HD double operator()(std::int64_t i) const { return all(first + i); }
};

/// Ends an iteration, and on every `check_every`-th decides whether there is another.
struct Decide {
  Progress* progress;
  double tolerance;
  std::int64_t check_every;

  LOCKSTEP_HD void operator()(int /*block*/, double residual) const {
    progress->residual = residual;
    if (++progress->iterations % check_every != 0) return;
    progress->keep_going = residual > tolerance && residual <= std::numeric_limits<double>::max() ? 1 : 0;
  }
};

using PartialResidual = Maximum<ResidualSize, StoreMaximum>;
using OwnedResidual = Maximum<OwnedResidualSize, StoreMaximum>;
using EndIteration = Maximum<LoadTerm, Decide>;

/// Both sweeps and the residual of one tile, in shared memory. It goes from one buffer to the other, and the
/// iteration count says which way, so that one plan serves every iteration.
struct FusedIteration {
  static constexpr int max_threads = 256;
  static constexpr int width = 8 * max_threads;
  static constexpr int halo = 4;  ///< three are needed; four keep tiles on the sectors of memory
  static constexpr int owned = width - 2 * halo;
  static constexpr std::uint32_t shared_bytes = (2 * width + max_threads) * sizeof(double);

  double* even;  ///< holds x after an even number of iterations
  double* odd;
  double* maxima;
  const Progress* progress;
  std::int64_t size;
  double weight;

  template <class Block>
  LOCKSTEP_HD void operator()(Block& block) const {
    iterate(block, [](std::int64_t /*unknown*/) { return true; });
  }

  /// The residual is that of the unknowns that `counts`.
  template <class Block, class Counts>
  LOCKSTEP_HD void iterate(Block& block, Counts counts) const {
    const bool from_even = progress->iterations % 2 == 0;
    const Unknowns in{from_even ? even : odd, size};
    double* out = from_even ? odd : even;
    const std::int64_t start = std::int64_t{block.index()} * owned - halo;
    auto* a = block.template shared<double>();
    double* b = a + width;
    const auto each = [&](int thread, int margin, auto body) {
      LOCKSTEP_UNROLL
      for (int round = 0; round < width / max_threads; ++round) {
        const int k = thread + round * max_threads;
        if (k >= margin && k < width - margin) body(k, start + k >= 0 && start + k < size);
      }
    };
    const auto sweep = [&](const double* from, double* to, int margin) {
      block.phase([&](int thread) {
        each(thread, margin, [&](int k, bool inside) {
          to[k] = inside ? relaxed(weight, from[k - 1], from[k], from[k + 1]) : 0.0;
        });
      });
    };
    block.phase([&](int thread) { each(thread, 0, [&](int k, bool /*inside*/) { a[k] = in[start + k]; }); });
    sweep(a, b, 1);
    sweep(b, a, 2);
    const auto store_and_measure = [&](int thread) {
      double largest = 0;
      each(thread, halo, [&](int k, bool inside) {
        if (!inside) return;
        out[start + k] = a[k];
        if (counts(start + k)) largest = larger(largest, std::abs(residual(a[k - 1], a[k], a[k + 1])));
      });
      return largest;
    };
    block_maximum(block, b + width, store_and_measure,
                  [&](double largest) { maxima[block.index()] = largest; });
  }
};

/// The same on a slab, which owns the unknowns from `first` to before `end`.
struct OwnedIteration {
  static constexpr int max_threads = FusedIteration::max_threads;

  FusedIteration all;
  std::int64_t first, end;

  template <class Block>
  LOCKSTEP_HD void operator()(Block& block) const {
    all.iterate(block, [&](std::int64_t unknown) { return unknown >= first && unknown < end; });
  }
};

}  // namespace lockstep::jacobi
