// What Lockstep's layer costs: the same 80 launches, and the same graph, by hand and through a strategy.
// Each iteration is one pass over the chain, timed to completion. It takes Google Benchmark's flags.
#include <iostream>

#include <benchmark/benchmark.h>

#include <lockstep/core/cuda/nodes.hpp>
#include <lockstep/core/cuda/stream.hpp>
#include <lockstep/core/support/stopwatch.hpp>
#include <lockstep/solver/launch_cost/ticks.hpp>
#include <lockstep/strategies/registry.hpp>

namespace {

using namespace lockstep;

constexpr int kernels = 80;
constexpr int passes = 50;  // between waits

__global__ void tick(const double* before, double* count) { *count = *before + 1; }

void launch_chain(double* counts, cudaStream_t stream) {
  for (int k = 0; k < kernels; ++k)
    tick<<<1, 1, 0, stream>>>(counts + (k + kernels - 1) % kernels, counts + k);
  LOCKSTEP_CUDA_CHECK(cudaGetLastError());
}

template <class Queue, class Wait>
void measure(benchmark::State& state, Queue queue, Wait wait) {
  queue();
  wait();
  double submit_seconds = 0;
  while (state.KeepRunningBatch(passes)) {
    const Stopwatch watch;
    queue();
    submit_seconds += watch.seconds();
    wait();
    state.SetIterationTime(watch.seconds());
  }
  state.counters["host_submit_us"] = 1e6 * submit_seconds / static_cast<double>(state.iterations());
}

void by_hand(benchmark::State& state, bool as_graph) {
  const Array<double> counts(Place::device, std::vector<double>(kernels));
  const cuda::Stream stream;
  cudaGraph_t graph = nullptr;
  LOCKSTEP_CUDA_CHECK(cudaStreamBeginCapture(stream.get(), cudaStreamCaptureModeThreadLocal));
  launch_chain(counts.data(), stream.get());
  LOCKSTEP_CUDA_CHECK(cudaStreamEndCapture(stream.get(), &graph));
  const cuda::OwnedGraph graph_owner(graph);
  cudaGraphExec_t exec = nullptr;
  LOCKSTEP_CUDA_CHECK(cudaGraphInstantiateWithFlags(&exec, graph, 0));
  const cuda::OwnedExec exec_owner(exec);

  const auto queue = [&] {
    for (int pass = 0; pass < passes; ++pass) {
      if (as_graph) {
        LOCKSTEP_CUDA_CHECK(cudaGraphLaunch(exec, stream.get()));
      } else {
        launch_chain(counts.data(), stream.get());
      }
    }
  };
  measure(state, queue, [&] { stream.synchronize(); });
}

void through(benchmark::State& state, const char* name) {
  const auto strategy = Registry().find(name).make();
  const Array<double> counts(Place::device, std::vector<double>(kernels));
  const Loop loop{{{launch_cost::ticks(launch_cost::Form::chain, counts)}}, passes};
  measure(
      state, [&] { strategy->repeat(loop); }, [&] { strategy->wait(); });
}

void configure(benchmark::internal::Benchmark* benchmark) {
  benchmark->UseManualTime()->MinTime(0.02)->Repetitions(31)->ReportAggregatesOnly()->Unit(
      benchmark::kMicrosecond);
}

BENCHMARK_CAPTURE(by_hand, stream, false)->Apply(configure);
BENCHMARK_CAPTURE(through, stream, "stream")->Apply(configure);
BENCHMARK_CAPTURE(by_hand, graph, true)->Apply(configure);
BENCHMARK_CAPTURE(through, graph, "graph")->Apply(configure);

}  // namespace

int main(int argc, char** argv) {
  // Interleaved, so that a drift of the machine affects both sides equally.
  std::string interleave = "--benchmark_enable_random_interleaving=true";
  std::vector<char*> arguments(argv, argv + argc);
  arguments.insert(arguments.begin() + 1, interleave.data());
  int count = static_cast<int>(arguments.size());
  benchmark::Initialize(&count, arguments.data());
  if (benchmark::ReportUnrecognizedArguments(count, arguments.data())) return 2;
  const Registry registry;
  if (registry.why_no_gpu()) {
    std::cerr << "lockstep-overhead needs a GPU, but " << *registry.why_no_gpu() << '\n';
    return 3;
  }
  benchmark::AddCustomContext("card", registry.gpu()->name);
  benchmark::AddCustomContext("format_version", "1");
  benchmark::RunSpecifiedBenchmarks();
  return 0;
}
