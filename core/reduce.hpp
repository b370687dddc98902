// The maximum norm. A maximum does not depend on the order of its terms, so neither does this.
#pragma once

#include <limits>

#include <lockstep/core/kernel.hpp>

namespace lockstep {

/// The larger of two magnitudes. A NaN wins, always with the same bits, since processors differ in the
/// NaNs that they produce.
LOCKSTEP_HD double larger(double a, double b) {
  if (a >= b) return a;
  return b > a ? b : std::numeric_limits<double>::quiet_NaN();
}

/// Runs three phases of `block`, in which `finish` is called once with the largest `value(thread)`.
/// `scratch` is shared memory for one double a thread.
template <class Block, class Value, class Finish>
LOCKSTEP_HD void block_maximum(Block& block, double* scratch, Value value, Finish finish) {
  constexpr int fan = 16;
  block.phase([&](int thread) { scratch[thread] = larger(0.0, value(thread)); });
  block.phase([&](int thread) {
    if (thread >= fan) return;
    for (int other = thread + fan; other < block.threads(); other += fan)
      scratch[thread] = larger(scratch[thread], scratch[other]);
  });
  block.phase([&](int thread) {
    if (thread != 0) return;
    double largest = 0;
    for (int other = 0; other < fan && other < block.threads(); ++other)
      largest = larger(largest, scratch[other]);
    finish(largest);
  });
}

/// A tile kernel: block b calls `finish(b, largest)` with the largest `term(i)` of its share of the indices.
/// A norm is one of these that stores its maxima, then one of a single block over those.
template <class Term, class Finish>
struct Maximum {
  static constexpr int max_threads = 256;

  Term term;
  Finish finish;
  std::int64_t terms;
  std::int64_t blocks;

  [[nodiscard]] Shape shape() const {
    return {static_cast<std::uint32_t>(blocks), max_threads, max_threads * sizeof(double)};
  }

  template <class Block>
  LOCKSTEP_HD void operator()(Block& block) const {
    const auto of_thread = [&](int thread) {
      double largest = 0;
      for (std::int64_t i = std::int64_t{block.index()} * max_threads + thread; i < terms;
           i += blocks * max_threads) {
        largest = larger(largest, term(i));
      }
      return largest;
    };
    block_maximum(block, block.template shared<double>(), of_thread,
                  [&](double largest) { finish(block.index(), largest); });
  }
};

struct LoadTerm {
  const double* values;
  LOCKSTEP_HD double operator()(std::int64_t i) const { return values[i]; }
};

struct StoreMaximum {
  double* maxima;
  LOCKSTEP_HD void operator()(int block, double largest) const { maxima[block] = largest; }
};

using LargestOf = Maximum<LoadTerm, StoreMaximum>;

/// Enough blocks to fill a GPU, and few enough for one block to finish.
inline std::int64_t maximum_blocks(std::int64_t terms) {
  return std::clamp<std::int64_t>(terms / 1024, 1, 2048);
}

}  // namespace lockstep
