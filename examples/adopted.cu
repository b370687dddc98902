// An existing CUDA loop, with its kernels untouched. It was:
//
//   cudaMalloc(&x, n * sizeof(float));  cudaMemcpy(x, ...);  and the same for v
//   for (int step = 0; step < 1000; ++step) {
//     kick<<<blocks, 256>>>(x, v, n, dt);
//     drift<<<blocks, 256>>>(x, v, n, dt);
//   }
//
// The allocations became arrays. Each launch got a stream, and a list of what it reads and writes.
// To keep your own allocations and write no such lists, use `lockstep::Adopted`, as fft_filter.cu does.
#include <lockstep/api/program.hpp>

using namespace lockstep;

// Leapfrog for a ring of masses and springs.
__global__ void kick(const float* x, float* v, int n, float dt) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) v[i] += dt * (x[(i + 1) % n] - 2 * x[i] + x[(i + n - 1) % n]);
}

__global__ void drift(float* x, const float* v, int n, float dt) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) x[i] += dt * v[i];
}

Solver build_springs(const Settings& settings) {
  const int n = static_cast<int>(settings.whole("n"));
  const int blocks = (n + 255) / 256;
  const float dt = 0.1F;
  std::vector<float> start(n);
  for (int i = 0; i < n; ++i) start[i] = static_cast<float>(1 + i % 7);

  const Array<float> x(settings.place(), start);
  const Array<float> v(settings.place(), start);
  const Op first = launch(
      "kick", [=](cudaStream_t stream) { kick<<<blocks, 256, 0, stream>>>(x.data(), v.data(), n, dt); },
      {x.range()}, {v.range()});
  const Op second = launch(
      "drift", [=](cudaStream_t stream) { drift<<<blocks, 256, 0, stream>>>(x.data(), v.data(), n, dt); },
      {v.range()}, {x.range()});
  return {{Segment("leapfrog", {first, second}, Segment::Launch::graphed)}, {{"x", x}, {"v", v}}};
}

int main(int argc, char** argv) {
  Definition springs{"springs", build_springs, {Parameter::whole("n", 10'000, 1, 100'000'000)}};
  springs.device_only = true;
  return run_main(argc, argv, {springs});
}
