// Functors whose PTX is hard to turn into moves between registers. kernels.cu has their device code.
#pragma once

#include <cmath>

#include <lockstep/core/kernel.hpp>

namespace lockstep::test {

/// Its offsets are constants only away from the edges of the grid.
struct Clamped {
  double* out;
  const double* in;
  std::int64_t width, height;

  LOCKSTEP_HD void operator()(std::int64_t i) const {
    const std::int64_t x = i % width, y = i / width;
    const auto at = [&](std::int64_t column, std::int64_t row) { return in[row * width + column]; };
    out[i] = 0.3 * at(x > 0 ? x - 1 : x, y) + 0.4 * at(x < width - 1 ? x + 1 : x, y > 0 ? y - 1 : y) +
             0.3 * at(x, y < height - 1 ? y + 1 : y);
  }
};

/// The data pick the neighbour.
struct Upwind {
  double* out;
  const double* in;
  int size;

  LOCKSTEP_HD void operator()(std::int64_t index) const {
    const int i = static_cast<int>(index);
    out[i] = 1 + (i == 0 || i == size - 1 ? in[i] : in[in[i] > 8 ? i - 1 : i + 1]) / (1.05 + in[i] / 64);
  }
};

/// A loop over its members, whose length is one too.
struct Filter {
  double* out;
  const double* in;
  std::int64_t size;
  int radius;
  double weights[9];  // NOLINT(modernize-avoid-c-arrays): it is indexed on the device

  LOCKSTEP_HD void operator()(std::int64_t i) const {
    double sum = 0;
    for (int k = -radius; k <= radius; ++k) {
      if (i + k >= 0 && i + k < size) sum += weights[k + radius] * in[i + k];
    }
    out[i] = sum;
  }
};

/// The data pick a member and a case, and say how long a loop is.
struct ByValue {
  double* x;
  double gains[4];  // NOLINT(modernize-avoid-c-arrays): it is indexed on the device

  LOCKSTEP_HD void operator()(std::int64_t i) const {
    const auto kind = static_cast<unsigned>(static_cast<int>(x[i] * 64)) % 8;
    double value = x[i] * gains[kind % 4];
    switch (kind) {
      case 0:
        value += 1;
        break;
      case 1:
        value = value / 3 + 2;
        break;
      case 2:
        value = std::sqrt(std::fabs(value)) + 5;
        break;
      case 3:
        value *= value / 20;
        break;
      case 4:
        value -= 0.5;
        break;
      case 5:
        value = 17 - value;
        break;
      default:
        break;
    }
    for (unsigned turn = 0; turn < kind; ++turn) value = 0.9 * value + 0.7;
    x[i] = value;
  }
};

/// Most of its work is the same for all points, and has branches, calls and local memory.
struct Driven {
  double* x;
  const std::int64_t* step;

  LOCKSTEP_HD void operator()(std::int64_t i) const {
    const auto time = static_cast<double>(*step);
    const double force = *step % 3 == 0 ? std::sin(time * time * 1e7) : std::exp(-time / 50);
    x[i] = x[i] > 8 ? 0.9 * x[i] - force : x[i] + 3 / (2 + time);
  }
};

struct alignas(8) Cell {
  float value;
  std::int16_t count;
  std::int8_t sign;
  std::uint8_t age;
};

/// Its accesses are narrower than an element, and as wide.
struct AgeCells {
  Cell* out;
  const Cell* in;
  std::uint8_t* flags;
  std::int64_t size;

  LOCKSTEP_HD void operator()(std::int64_t i) const {
    out[i] = in[i];
    const Cell& left = in[i > 0 ? i - 1 : i];
    if (left.sign < 0) out[i].value = 0.5F * left.value + static_cast<float>(left.count);
    out[i].sign = static_cast<std::int8_t>(left.sign * 3 + left.age + flags[i]);
    if (i + 1 < size && in[i + 1].age % 2 == 0)
      out[i].count = static_cast<std::int16_t>(in[i + 1].count - 77);
    flags[i] = ++out[i].age / 3;
  }
};

/// It has a pointer to a member or an element, a constant that only some points store, and a local array
/// whose index is the same for all.
struct Mixture {
  std::int32_t* period;
  std::int64_t* sum;
  const std::int64_t* step;
  std::int64_t usual;
  std::int64_t table[4];  // NOLINT(modernize-avoid-c-arrays): it is indexed on the device

  LOCKSTEP_HD void operator()(std::int64_t i) const {
    const std::int64_t* member_or_element = period[i] % 2 == 0 ? &usual : sum + i;
    if ((*step + i) % 97 == 0) period[i] = 7;
    double local[8];  // NOLINT(modernize-avoid-c-arrays): likewise
    for (int k = 0; k < 8; ++k) local[k] = static_cast<double>(*step * k + i);
    const double picked = local[static_cast<int>(static_cast<double>(*step) / 3.7) & 7];
    sum[i] = *member_or_element / 2 + table[sum[i] & 3] + static_cast<std::int32_t>(picked) % period[i];
  }
};

/// It hands the address of its element to a function that is not inlined.
struct ByAddress {
  double* x;

#ifdef __CUDACC__
  __host__ __device__ __noinline__
#endif
      static void
      halve(double* value) {
    *value = *value / 2 + 1;
  }
  LOCKSTEP_HD void operator()(std::int64_t i) const { halve(x + i); }
};

}  // namespace lockstep::test
