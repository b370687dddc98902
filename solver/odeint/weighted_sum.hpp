// The one operation that an explicit Runge-Kutta method needs beside the right-hand side.
#pragma once

#include <array>

#include <lockstep/core/kernel.hpp>

namespace lockstep::odeint {

/// weight[0] term[0] + weight[1] term[1] + ..., added from the left with one fma a term.
struct WeightedSum {
  static constexpr int max_terms = 7;

  std::array<const double*, max_terms> term;
  std::array<double, max_terms> weight;
  std::int64_t terms;

  LOCKSTEP_HD double operator()(std::int64_t i) const { return of_first(terms, i); }
  /// For a caller that knows that there are `Terms`.
  template <int Terms>
  [[nodiscard]] LOCKSTEP_HD double of(std::int64_t i) const {
    return of_first(Terms, i);
  }

 private:
  [[nodiscard]] LOCKSTEP_HD double of_first(std::int64_t count, std::int64_t i) const {
    // Loading first keeps every load in flight at once.
    std::array<double, max_terms> value{};
    LOCKSTEP_UNROLL
    for (int k = 0; k < max_terms; ++k) {
      if (k < count) value[k] = term[k][i];
    }
    double sum = weight[0] * value[0];
    LOCKSTEP_UNROLL
    for (int k = 1; k < max_terms; ++k) {
      if (k < count) sum = fma(weight[k], value[k], sum);
    }
    return sum;
  }
};

/// A state is `rows` rows of `length` doubles, `pitch` apart. The gaps are never computed on.
struct Layout {
  std::int64_t rows = 1;
  std::int64_t length = 0;
  std::int64_t pitch = 0;

  [[nodiscard]] std::size_t size() const { return static_cast<std::size_t>(rows * pitch); }
  bool operator==(const Layout&) const = default;
};

/// Stores a weighted sum. `out` may be one of the terms.
struct StoreSum {
  static constexpr int max_threads = 256;
  /// Two, because with one a sum of few terms has too little in flight to fill the memory bus.
  static constexpr int values_per_thread = 2;
  static constexpr int block_values = max_threads * values_per_thread;

  WeightedSum sum;
  double* out;
  Layout layout;

  [[nodiscard]] LOCKSTEP_HD std::uint32_t blocks_per_row() const {
    return static_cast<std::uint32_t>((layout.length + block_values - 1) / block_values);
  }
  [[nodiscard]] Shape shape() const {
    return {blocks_per_row() * static_cast<std::uint32_t>(layout.rows), max_threads};
  }

  static constexpr bool is_built_in = true;

  [[nodiscard]] Domain domain() const { return {layout.length, layout.rows, layout.pitch}; }
  LOCKSTEP_HD void at(std::int64_t i) const { out[i] = sum(i); }

  template <class Block>
  LOCKSTEP_HD void operator()(Block& block) const {
    const std::int64_t row = block.index() / blocks_per_row() * layout.pitch;
    const std::int64_t first = std::int64_t{block.index() % blocks_per_row()} * block_values;
    block.phase([&](int thread) {
      std::array<double, values_per_thread> value{};
      const auto index = [&](int k) { return first + std::int64_t{k} * max_threads + thread; };
      LOCKSTEP_UNROLL
      for (int k = 0; k < values_per_thread; ++k) {
        if (index(k) < layout.length) value[k] = sum(row + index(k));
      }
      LOCKSTEP_UNROLL
      for (int k = 0; k < values_per_thread; ++k) {
        if (index(k) < layout.length) out[row + index(k)] = value[k];
      }
    });
  }
};

}  // namespace lockstep::odeint
