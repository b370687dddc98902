// Classical RK4 for an ensemble of pairs of coupled van der Pol oscillators. It is written in the style of an
// array language: each elementary operation is one thrust::for_each, and a step has 84 of them.
#include <array>
#include <cmath>
#include <vector>

#include <thrust/execution_policy.h>
#include <thrust/for_each.h>
#include <thrust/iterator/zip_iterator.h>
#include <thrust/tuple.h>

#include "solvers.cuh"

namespace solvers {
namespace {

using Array = DeviceArray<double>;
using State = std::array<Array, 4>;  // position and velocity of the first oscillator, then of the second

struct Add {
  __host__ __device__ double operator()(double a, double b) const { return a + b; }
};

struct Subtract {
  __host__ __device__ double operator()(double a, double b) const { return a - b; }
};

struct Multiply {
  __host__ __device__ double operator()(double a, double b) const { return a * b; }
};

struct AddScaled {
  double factor;
  __host__ __device__ double operator()(double a, double b) const { return a + factor * b; }
};

struct Copy {
  __host__ __device__ double operator()(double a) const { return a; }
};

struct Scale {
  double factor;
  __host__ __device__ double operator()(double a) const { return factor * a; }
};

template <class Operation>
struct Assign {
  Operation operation;

  template <class Tuple>
  __host__ __device__ void operator()(Tuple element) const {
    if constexpr (thrust::tuple_size<Tuple>::value == 2) {
      thrust::get<0>(element) = operation(thrust::get<1>(element));
    } else {
      thrust::get<0>(element) = operation(thrust::get<1>(element), thrust::get<2>(element));
    }
  }
};

/// Sets out = operation(in...), element by element.
template <class Operation, class... Arrays>
void assign(int n, double* out, Operation operation, const Arrays&... in) {
  const auto first = thrust::make_zip_iterator(thrust::make_tuple(out, static_cast<const double*>(in)...));
  thrust::for_each(thrust::device, first, first + n, Assign<Operation>{operation});
}

/// x'' = (mu - x^2) x' - x + coupling (x_other - x)
struct Oscillators {
  int n;
  Array mu, spring, work;

  void operator()(const State& y, State& slope) {
    constexpr double coupling = 0.3;
    assign(n, spring, Subtract{}, y[2], y[0]);
    assign(n, spring, Scale{coupling}, spring);
    uncoupled_force(y[0], y[1]);
    assign(n, slope[0], Copy{}, y[1]);
    assign(n, slope[1], Add{}, work, spring);
    uncoupled_force(y[2], y[3]);
    assign(n, slope[2], Copy{}, y[3]);
    assign(n, slope[3], Subtract{}, work, spring);
  }

  void uncoupled_force(const Array& x, const Array& v) {
    assign(n, work, Multiply{}, x, x);
    assign(n, work, Subtract{}, mu, work);
    assign(n, work, Multiply{}, work, v);
    assign(n, work, Subtract{}, work, x);
  }
};

void add_scaled(int n, State& out, const State& y, double factor, const State& slope) {
  for (std::size_t c = 0; c < out.size(); ++c) assign(n, out[c], AddScaled{factor}, y[c], slope[c]);
}

Array wave(int n, double mean, double periods) {
  std::vector<double> values(n);
  for (int i = 0; i < n; ++i) values[i] = mean + 0.5 * std::sin(2 * pi * periods * (i + 0.3) / n);
  return Array(values);
}

State zeros(int n) { return {Array(n), Array(n), Array(n), Array(n)}; }

}  // namespace

double rk4(int n, int steps) {
  constexpr double dt = 0.01;
  Oscillators oscillators{n, wave(n, 1, 1), Array(n), Array(n)};
  State y{wave(n, 1, 2), wave(n, 0, 3), wave(n, -0.7, 5), wave(n, 0.2, 7)};
  State stage = zeros(n), slope = zeros(n), sum = zeros(n);

  for (int step = 0; step < steps; ++step) {
    oscillators(y, slope);
    add_scaled(n, sum, y, dt / 6, slope);
    add_scaled(n, stage, y, dt / 2, slope);
    oscillators(stage, slope);
    add_scaled(n, sum, sum, dt / 3, slope);
    add_scaled(n, stage, y, dt / 2, slope);
    oscillators(stage, slope);
    add_scaled(n, sum, sum, dt / 3, slope);
    add_scaled(n, stage, y, dt, slope);
    oscillators(stage, slope);
    add_scaled(n, y, sum, dt / 6, slope);
  }
  return y[0].checksum() + y[1].checksum() + y[2].checksum() + y[3].checksum();
}

}  // namespace solvers
