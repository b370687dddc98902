#include <algorithm>
#include <limits>

#include <lockstep/core/support/stopwatch.hpp>

#if LOCKSTEP_CUDA
#include <lockstep/core/cuda/stream.hpp>
#endif
#ifdef __x86_64__
#include <immintrin.h>
#endif

#include <lockstep/bench/timing/ceiling_kernels.hpp>
#include <lockstep/bench/timing/ceilings.hpp>
#include <lockstep/core/empty_kernel.hpp>
#include <lockstep/core/lanes.hpp>
#include <lockstep/core/support/host.hpp>

namespace lockstep {
namespace {

/// The best of several tries, since a ceiling is what the machine does undisturbed.
double seconds_for(Strategy& strategy, const Op& op, int launches) {
  const Loop loop{{{Segment(op.name, {op})}}, launches};
  double best = std::numeric_limits<double>::infinity();
  for (int attempt = 0; attempt < 7; ++attempt)
    best = std::min(best, strategy.time([&] { strategy.repeat(loop); }));
  return best / launches;
}

constexpr int host_chains = 12;  // two pipes, each up to five deep
constexpr int host_length = 1 << 20;

template <class Vector, class Step>
[[gnu::always_inline]] inline double run_chains(Step step) {
  std::array<Vector, host_chains> x{};
  for (int k = 0; k < host_chains; ++k) x[k] = x[k] + static_cast<double>(k);
  for (int n = 0; n < host_length; ++n) {
#pragma GCC unroll 12
    for (Vector& value : x) step(value);
  }
  double sum = 0;
  for (const Vector& value : x) sum += value[0];
  return sum;
}

#ifdef __x86_64__
[[gnu::target("avx512f"), gnu::flatten]] double widest_chains(double factor) {
  using Vector [[gnu::vector_size(64)]] = double;
  const Vector all = _mm512_set1_pd(factor);
  return run_chains<Vector>([&](Vector & x)
                                __attribute__((target("avx512f"))) { x = _mm512_fmadd_pd(x, all, all); });
}
double baseline_chains(double factor) {
  using Vector [[gnu::vector_size(32)]] = double;
  const Vector all = _mm256_set1_pd(factor);
  return run_chains<Vector>([&](Vector& x) { x = _mm256_fmadd_pd(x, all, all); });
}
#else
double baseline_chains(double factor) {
  return run_chains<Lanes<2> >([&](Lanes<2>& x) { x = fma(x, factor, factor); });
}
double widest_chains(double factor) { return baseline_chains(factor); }
#endif

/// A kernel for the host alone, whose tiles call `functor(tile)`.
template <class Functor>
Kernel host_kernel(const Functor& functor, int tiles) {
  const Kernel::HostEntry entry = [](const void* args, const Shape&, std::uint32_t tile) {
    (*static_cast<const Functor*>(args))(tile);
  };
  return {nullptr, entry, {static_cast<std::uint32_t>(tiles)}, argument_bytes(functor)};
}

double fma_rate(Strategy& strategy) {
  const int units = strategy.target().processor.units;
  if (strategy.target().place == Place::device) {
    const std::int64_t threads = std::int64_t{units} * 4096;
    const Array<double> out(Place::device, threads);
    const Op op{"fma", point_kernel(FmaChains{out.data(), 0.5}, threads), {}, {out.range()}};
    return static_cast<double>(threads) * FmaChains::chains * FmaChains::length /
           seconds_for(strategy, op, 4);
  }
  const Array<double> out(Place::host, units);
  const auto chains = cpu_lanes() == 8 ? widest_chains : baseline_chains;
  const auto tile = [chains, to = out.data()](std::uint32_t index) { to[index] = chains(0.5); };
  const Op op{"fma", host_kernel(tile, units), {}, {out.range()}};
  return 1.0 * units * cpu_lanes() * host_chains * host_length / seconds_for(strategy, op, 2);
}

double copy_rate(Strategy& strategy) {
  const Place place = strategy.target().place;
  constexpr int pieces = 256;
  constexpr std::size_t piece = std::size_t{1} << 20U;  // in all, several times the largest cache of a GPU
  const Array<std::byte> from(place, pieces * piece);
  const Array<std::byte> to(place, pieces * piece);
  Op op{"copy", Copy{}, {from.range()}, {to.range()}};
  if (place == Place::host) {
    op.what =
        host_kernel([in = from.data(), out = to.data()](
                        std::uint32_t index) { std::copy_n(in + index * piece, piece, out + index * piece); },
                    pieces);
  }
  return 2.0 * pieces * piece / seconds_for(strategy, op, place == Place::host ? 1 : 8);
}

}  // namespace

Ceilings measure_ceilings(const StrategyKind& kind) {
  const auto strategy = kind.make();
  return {copy_rate(*strategy), fma_rate(*strategy),
          seconds_for(*strategy, {"empty", tile_kernel(EmptyKernel{}, {})}, 1000)};
}

double host_baseline_seconds([[maybe_unused]] Place place) {
#if LOCKSTEP_CUDA
  if (place == Place::device) {
    const cuda::Stream stream;
    EmptyKernel nothing;
    void* arguments = &nothing;
    const Stopwatch launching;
    for (int launch = 0; launch < 500; ++launch)
      LOCKSTEP_CUDA_CHECK(cudaLaunchKernel(device_entry<EmptyKernel>(), 1, 1, &arguments, 0, stream.get()));
    stream.synchronize();
    return launching.seconds();
  }
#endif
  const Stopwatch watch;
  volatile double factor = 0.5;  // so that the compiler can neither precompute nor remove the work
  factor = baseline_chains(factor);
  return watch.seconds();
}

Floor floor_of(const Ceilings& ceilings, const StepCost& cost, double launches_per_step) {
  return std::max({Floor{"launches", launches_per_step * ceilings.launch_seconds},
                   Floor{"memory", cost.bytes_moved / ceilings.bytes_per_second},
                   Floor{"FP64", cost.fp64_instructions / ceilings.fmas_per_second}},
                  [](const Floor& a, const Floor& b) { return a.seconds < b.seconds; });
}

}  // namespace lockstep
