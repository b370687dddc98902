// A driven membrane, in a program that keeps its own `main` and prints a line every 100 steps. Its step has a
// time argument, swaps two pointers, and filters in one step of 50.
//
//   membrane [FRAMES] [loop] [steady] [bench]
//
// `loop` runs it without Lockstep, to the same output. With `steady` the drive is constant, so the step has a
// period.
#include <algorithm>
#include <cstdio>
#include <numeric>

#include <lockstep/api/checks.hpp>
#include <lockstep/api/embedded.hpp>

#include "../cuda_helpers.cuh"

constexpr int side = 128, n = side * side, steps_in_a_frame = 100, steps_between_filters = 50;
constexpr float dt = 0.25F;

__device__ float laplacian(const float* u, int i) {
  return u[(i + 1) % n] + u[(i + n - 1) % n] + u[(i + side) % n] + u[(i + n - side) % n] - 4 * u[i];
}

__global__ void drive(float* v, float force) { v[n / 3 + threadIdx.x] += dt * force; }

__global__ void kick(const float* u, float* v) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  v[i] += dt * (laplacian(u, i) - 0.01F * v[i]);
}

__global__ void drift(const float* u, const float* v, float* next) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  next[i] = u[i] + dt * v[i];
}

__global__ void clamp_edge(float* u) { u[threadIdx.x] = 0; }

__global__ void filter(const float* u, const float* v, float* next) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  next[i] = u[i] + dt * v[i] + 0.05F * laplacian(u, i);
}

int main(int argc, char** argv) try {
  const auto has = [&](const std::string& word) { return std::count(argv + 1, argv + argc, word) > 0; };
  const int frames = argc > 1 && std::atoi(argv[1]) > 0 ? std::atoi(argv[1]) : 2000;
  const bool is_steady = has("steady");

  float* const arrays[] = {device_zeros<float>(n), device_zeros<float>(n)};
  float *u = arrays[0], *next = arrays[1], *v = device_zeros<float>(n), *row = nullptr;
  check(cudaMallocHost(&row, side * sizeof(float)));
  cudaStream_t own = nullptr;
  check(cudaStreamCreate(&own));
  long done = 0;

  const auto step = [&](cudaStream_t stream) {
    drive<<<1, 32, 0, stream>>>(v, is_steady ? 1 : std::sin(0.1F * dt * static_cast<float>(done)));
    kick<<<n / 256, 256, 0, stream>>>(u, v);
    drift<<<n / 256, 256, 0, stream>>>(u, v, next);
    if (++done % steps_between_filters == 0) filter<<<n / 256, 256, 0, stream>>>(u, v, next);
    clamp_edge<<<1, side, 0, stream>>>(next);
    std::swap(u, next);
  };
  const auto write_output = [&](int frame) {
    check(cudaMemcpyAsync(row, u + n / 2, side * sizeof(float), cudaMemcpyDeviceToHost, own));
    check(cudaStreamSynchronize(own));
    std::printf("%d %a\n", frame, std::accumulate(row, row + side, 0.0));
  };

  if (has("loop")) {
    for (int frame = 0; frame < frames; ++frame) {
      for (int i = 0; i < steps_in_a_frame; ++i) step(own);
      write_output(frame);
    }
    return 0;
  }

  lockstep::Adopted solver{
      "membrane",
      step,
      {lockstep::borrow("u", u, n), lockstep::borrow("next", next, n), lockstep::borrow("v", v, n)}};
  solver.period = is_steady ? steps_between_filters : 0;
  if (has("bench")) {  // which, unlike Embedded, must go back to step 0
    solver.reset = [&] { done = 0, u = arrays[0], next = arrays[1]; };
    solver.varies = !is_steady;
    const lockstep::CheckReport report = lockstep::bench(solver);
    std::fputs(report.text.c_str(), stdout);
    return report.passed() ? 0 : 1;
  }

  lockstep::Embedded fast(solver);
  fast.warm_up();
  for (int frame = 0; frame < frames; ++frame) {
    fast.enqueue(own, steps_in_a_frame);
    write_output(frame);
  }
  std::fprintf(stderr, "ran under %s\n", fast.strategy().c_str());
} catch (const std::exception& error) {
  std::fprintf(stderr, "membrane: %s\n", error.what());
  return 1;
}
