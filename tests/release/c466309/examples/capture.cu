// A step inside a graph of the caller's own, with the caller's workspace. It exits 0 if 100 replays give the
// bits of 100 plain steps, and 3 if there is no GPU.
#include <iostream>

#include <lockstep/api/embedded.hpp>

using namespace lockstep;

struct Smooth {
  const double* from;
  double* to;
  std::int64_t n;

  LOCKSTEP_HD void operator()(std::int64_t i) const { to[i] = 0.5 * (from[i] + from[(i + 1) % n]); }
};

Solver build_ring(const Settings& settings) {
  constexpr std::int64_t n = 5000;
  std::vector<double> start(n);
  for (std::int64_t i = 0; i < n; ++i) start[i] = 1.0 / static_cast<double>(1 + i * i % 101);
  const Array<double> x(settings.place(), start);
  const Array<double> scratch(settings.place(), n);
  const Op smooth{
      "smooth", point_kernel(Smooth{x.data(), scratch.data(), n}, n), {x.range()}, {scratch.range()}};
  return {{Segment("step", {smooth, {"copy back", Copy{}, {scratch.range()}, {x.range()}}})}, {{"x", x}}};
}

/// The caller's own work, which follows each step.
__global__ void feed(double* x) { x[0] += 1; }

void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

void step_and_feed(Embedded& solver, cudaStream_t stream) {
  solver.enqueue(stream);
  feed<<<1, 1, 0, stream>>>(static_cast<double*>(solver.data("x")));
  check(cudaGetLastError());
}

int main() try {
  const Definition ring{"ring", build_ring};
  Embedded plain(ring);
  Embedded captured(ring);
  cudaStream_t stream = nullptr;
  check(cudaStreamCreate(&stream));
  for (int step = 0; step < 100; ++step) step_and_feed(plain, stream);

  void* workspace = nullptr;
  check(cudaMalloc(&workspace, captured.workspace_bytes()));
  captured.set_workspace(workspace, captured.workspace_bytes());
  captured.warm_up();

  cudaGraph_t graph = nullptr;
  cudaGraphExec_t exec = nullptr;
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  step_and_feed(captured, stream);
  check(cudaStreamEndCapture(stream, &graph));
  check(cudaGraphInstantiateWithFlags(&exec, graph, 0));
  for (int replay = 0; replay < 100; ++replay) check(cudaGraphLaunch(exec, stream));
  check(cudaStreamSynchronize(stream));

  const bool same = state_hash(captured.state()) == state_hash(plain.state());
  std::cout << "100 replays " << (same ? "give" : "DO NOT give") << " the bits of 100 plain steps\n";
  check(cudaGraphExecDestroy(exec));  // before the solver
  check(cudaGraphDestroy(graph));
  check(cudaFree(workspace));
  check(cudaStreamDestroy(stream));
  return same ? 0 : 1;
} catch (const NotSupported& reason) {
  std::cerr << reason.what() << '\n';
  return 3;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
