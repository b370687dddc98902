// What automatic fusion costs: `rk4` and examples/duffing.cu under `fused-jit`, against kernels written by
// hand that take all their steps in one launch. It exits 1 if the final states differ, and 3 without a GPU.
#include <cstdio>
#include <iostream>

#include <boost/numeric/odeint/stepper/runge_kutta4.hpp>

#include <lockstep/adopt/workload.hpp>
#include <lockstep/api/odeint.hpp>
#include <lockstep/api/program.hpp>
#include <lockstep/bench/timing/statistics.hpp>
#include <lockstep/bench/timing/trial.hpp>
#include <lockstep/core/cuda/stream.hpp>
#include <lockstep/core/support/stopwatch.hpp>
#include <lockstep/solver/built_in.hpp>
#include <lockstep/strategies/registry.hpp>

// The example as it is, with its `main` out of the way. Its headers are included above.
namespace example {
#include "duffing.cu"
}

namespace {

using namespace lockstep;

constexpr int repetitions = 21, threads = 256;
constexpr double dt = 0.01;

__device__ double2 step_along(double2 y, double weight, double2 slope) {
  return {fma(weight, slope.x, y.x), fma(weight, slope.y, y.y)};
}

/// `slope(y, offset)` takes the time from the start of the step.
template <class Slope>
__device__ double2 runge_kutta(double2 y, double sixth, double third, Slope slope) {
  const double2 k1 = slope(y, 0.0);
  const double2 k2 = slope(step_along(y, dt / 2, k1), dt / 2);
  const double2 k3 = slope(step_along(y, dt / 2, k2), dt / 2);
  const double2 k4 = slope(step_along(y, dt, k3), dt);
  return step_along(step_along(step_along(step_along(y, sixth, k1), third, k2), third, k3), sixth, k4);
}

/// A step of the workload is ten of the method.
__global__ void rotors_by_hand(double* state, int n, int steps) {
  const int i = blockIdx.x * threads + threadIdx.x;
  if (i >= n) return;
  double2 z{state[i], state[n + i]};
  for (int step = 0; step < 10 * steps; ++step) {
    z = runge_kutta(z, dt / 6, dt / 3, [](double2 at, double) {
      const double rate = fma(at.x, at.x, at.y * at.y);
      return double2{-rate * at.y, rate * at.x};
    });
  }
  state[i] = z.x;
  state[n + i] = z.y;
}

__global__ void duffing_by_hand(double* state, int n, int steps) {
  const int i = blockIdx.x * threads + threadIdx.x;
  if (i >= n) return;
  double2 y{state[i], state[n + i]};
  for (int step = 0; step < steps; ++step) {
    y = runge_kutta(y, 1.0 / 6 * dt, 1.0 / 3 * dt, [step](double2 at, double offset) {
      const double lag = step * dt + offset - 1;
      return double2{at.y, portable::exp(-lag * lag) - at.x * fma(at.x, at.x, 1.0)};
    });
  }
  state[i] = y.x;
  state[n + i] = y.y;
}

/// Of `n` points, each with two values.
std::vector<double> first_array(Run& run, int n) {
  std::vector<double> values;
  run.state().at(0).for_each_part([&](const Field& part, std::size_t /*first*/) {
    for (const auto& row : part.rows) values.insert(values.end(), row.values.begin(), row.values.end());
  });
  if (std::ssize(values) != std::int64_t{2} * n)
    throw std::logic_error("the state has another size than the kernel by hand");
  return values;
}

/// Prints one row, and returns whether the three runs end with the same bits.
bool compare_runs(const NamedCase& subject, int n, void (*by_hand)(double*, int, int),
                  const Registry& registry) {
  const int steps = n > 1'000'000 ? 50 : 1000;
  Trial graph(*subject.workload, registry.find("graph-step"));
  Trial fused(*subject.workload, registry.find("fused-jit"));
  graph.run().restart();
  const std::vector<double> start = first_array(graph.run(), n);
  const Array<double> state(Place::device, start);
  const cuda::Stream stream;
  const auto measure = [&](std::size_t i) {
    if (i < 2) return 1e6 * (i == 0 ? graph : fused).measure(steps).step_seconds();
    stream.write(std::as_bytes(std::span(start)), state.range());
    const Stopwatch watch;
    by_hand<<<(n + threads - 1) / threads, threads, 0, stream.get()>>>(state.data(), n, steps);
    stream.synchronize();
    return 1e6 * watch.seconds() / steps;
  };
  const double graph_time = std::min(measure(0), measure(0));
  std::mt19937_64 random;
  const StoppingRule rule{.fewest = repetitions, .enough = repetitions, .most = repetitions};
  const std::vector<Estimate> times = interleave(
      2, 2, rule, random, [&](std::size_t i) { return measure(i + 1); }, [] { return false; });

  std::vector<double> result(start.size());
  stream.read(state.range(), std::as_writable_bytes(std::span(result)));
  const auto is_result = [&](Trial& trial) {
    return std::memcmp(first_array(trial.run(), n).data(), result.data(), sizeof(double) * result.size()) ==
           0;
  };
  const bool agree = is_result(graph) && is_result(fused);
  std::printf("%-9s%9d%7d%12.1f%11.3f%11.3f%7.2f  %s\n", subject.name.c_str(), n, steps, graph_time,
              times[0].median, times[1].median, times[0].median / times[1].median,
              agree ? "identical" : "DIFFERENT");
  return agree;
}

}  // namespace

int main() try {
  const Registry registry;
  if (const auto reason = registry.find("fused-jit").unavailable) {
    std::cerr << "lockstep-fusion cannot run: " << *reason << '\n';
    return 3;
  }
  const Definition duffing{"duffing",
                           example::build_duffing,
                           {Parameter::whole("n", 1, 1, 100'000'000), Parameter::real("dt", dt, 0, 1)}};
  const Catalog catalog = adopt::with_definitions(built_in_catalog(), {duffing}, adopt::FloatFlags::lockstep);
  std::cout << registry.gpu()->name << ": us/step, medians of " << repetitions << " interleaved runs\n\n"
            << "Solver      Points  Steps  graph-step  fused-jit    By hand  Ratio  Final states\n";
  bool all_agree = true;
  for (const int n : {256, 65'536, 4'194'304})
    all_agree =
        compare_runs(catalog.load("rk4", {"rk4.rotors=" + std::to_string(n)}), n, rotors_by_hand, registry) &&
        all_agree;
  for (const int n : {256, 65'536, 4'194'304})
    all_agree = compare_runs(catalog.load("duffing", {"duffing.n=" + std::to_string(n)}), n, duffing_by_hand,
                             registry) &&
                all_agree;
  return all_agree ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
