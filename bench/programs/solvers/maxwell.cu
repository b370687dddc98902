// Maxwell's equations in 2-D on a Yee grid, updated in place. Three walls conduct, and the fourth is driven.
#include <cmath>
#include <vector>

#include "solvers.cuh"

namespace solvers {
namespace {

constexpr float courant = 0.6F;

__global__ void update_hx(int n, float* hx, const float* ez) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  const int j = blockIdx.y * blockDim.y + threadIdx.y;
  if (i < n && j < n - 1) hx[j * n + i] -= courant * (ez[(j + 1) * n + i] - ez[j * n + i]);
}

__global__ void update_hy(int n, float* hy, const float* ez) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  const int j = blockIdx.y * blockDim.y + threadIdx.y;
  if (i < n - 1 && j < n) hy[j * n + i] += courant * (ez[j * n + i + 1] - ez[j * n + i]);
}

__global__ void update_ez(int n, float* ez, const float* hx, const float* hy, const float* source, int step) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  const int j = blockIdx.y * blockDim.y + threadIdx.y;
  if (i < 1 || i >= n - 1 || j >= n - 1) return;
  const int cell = j * n + i;
  if (j == 0) {
    ez[cell] = source[step];
  } else {
    ez[cell] += courant * (hy[cell] - hy[cell - 1] - hx[cell] + hx[cell - n]);
  }
}

}  // namespace

double maxwell(int n, int steps) {
  std::vector<float> field(n * n), signal(steps);
  for (int j = 0; j < n; ++j) {
    for (int i = 0; i < n; ++i) {
      const double x = pi * i / (n - 1), y = pi * j / (n - 1);
      field[j * n + i] = std::sin(3 * x) * std::sin(2 * y) + 0.3 * std::sin(7 * x) * std::sin(11 * y);
    }
  }
  for (int step = 0; step < steps; ++step) signal[step] = 0.2 * std::sin(0.15 * step);

  DeviceArray<float> ez(field), hx(n * n), hy(n * n), source(signal);
  const dim3 block(32, 8);
  const dim3 grid(blocks_for(n, block.x), blocks_for(n, block.y));
  for (int step = 0; step < steps; ++step) {
    update_hx<<<grid, block>>>(n, hx, ez);
    update_hy<<<grid, block>>>(n, hy, ez);
    update_ez<<<grid, block>>>(n, ez, hx, hy, source, step);
  }
  return ez.checksum() + hx.checksum() + hy.checksum();
}

}  // namespace solvers
