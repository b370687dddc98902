// Times a step's strategies in your Google Benchmark program. See docs/embedded.md.
#pragma once

#include <benchmark/benchmark.h>

#include <lockstep/api/checks.hpp>

namespace lockstep {

/// Verifies an `Adopted` or a `Definition`, and registers CASE/STRATEGY for each strategy that takes it. An
/// iteration is a step. If a check fails, it registers only CASE, which reports that as an error.
template <class Program>
void register_benchmarks(const Program& program) {
  for (const TimedStrategy& strategy : timed_strategies(program)) {
    const auto run = [strategy](benchmark::State& state) {
      if (!strategy.failure.empty()) return state.SkipWithError(strategy.failure.c_str());
      const TimedStrategy::Sampler next = strategy.start();
      for (auto sample = next(); state.KeepRunningBatch(sample.first); sample = next())
        state.SetIterationTime(sample.second);
    };
    benchmark::RegisterBenchmark(strategy.name.c_str(), run)->UseManualTime()->Unit(benchmark::kMicrosecond);
  }
}

}  // namespace lockstep
