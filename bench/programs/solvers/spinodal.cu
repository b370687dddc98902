// Spinodal decomposition: the Cahn-Hilliard equation in a periodic cube, by forward Euler.
#include <cmath>
#include <vector>

#include "solvers.cuh"

namespace solvers {
namespace {

/// The indices of a thread's point and of its six neighbours.
struct Stencil {
  bool inside;
  int centre, west, east, south, north, below, above;
};

__device__ Stencil stencil_of_thread(int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  const int j = blockIdx.y * blockDim.y + threadIdx.y;
  const int k = blockIdx.z * blockDim.z + threadIdx.z;
  const auto at = [n](int x, int y, int z) { return (z * n + y) * n + x; };
  const auto previous = [n](int x) { return x == 0 ? n - 1 : x - 1; };
  const auto next = [n](int x) { return x == n - 1 ? 0 : x + 1; };
  return {i < n && j < n && k < n, at(i, j, k),       at(previous(i), j, k), at(next(i), j, k),
          at(i, previous(j), k),   at(i, next(j), k), at(i, j, previous(k)), at(i, j, next(k))};
}

__device__ double laplacian(const double* f, const Stencil& s, double dx) {
  return (f[s.west] + f[s.east] + f[s.south] + f[s.north] + f[s.below] + f[s.above] - 6 * f[s.centre]) /
         (dx * dx);
}

__global__ void chemical_potential(int n, double* mu, const double* c, double kappa, double dx) {
  const Stencil s = stencil_of_thread(n);
  if (!s.inside) return;
  const double here = c[s.centre];
  mu[s.centre] = here * here * here - here - kappa * laplacian(c, s, dx);
}

__global__ void free_energy(int n, double* energy, const double* c, double kappa, double dx) {
  const Stencil s = stencil_of_thread(n);
  if (!s.inside) return;
  const double well = c[s.centre] * c[s.centre] - 1;
  const double x = c[s.east] - c[s.west], y = c[s.north] - c[s.south], z = c[s.above] - c[s.below];
  energy[s.centre] = 0.25 * well * well + kappa * (x * x + y * y + z * z) / (8 * dx * dx);
}

__global__ void diffuse(int n, double* c_new, const double* c, const double* mu, double dt, double dx) {
  const Stencil s = stencil_of_thread(n);
  if (s.inside) c_new[s.centre] = c[s.centre] + dt * laplacian(mu, s, dx);
}

__global__ void copy_back(int n, double* c, const double* c_new) {
  const Stencil s = stencil_of_thread(n);
  if (s.inside) c[s.centre] = c_new[s.centre];
}

}  // namespace

double spinodal(int n, int steps) {
  constexpr double kappa = 0.5, dx = 1, dt = 0.01;
  const int points = n * n * n;
  const int waves = 1 + n / 12;  // near the wavelength that grows fastest
  std::vector<double> start(points);
  for (int point = 0; point < points; ++point) {
    const int i = point % n, j = point / n % n, k = point / (n * n);
    const double x = 2 * pi * i / n, y = 2 * pi * j / n, z = 2 * pi * k / n;
    start[point] = 0.05 + 0.2 * std::sin(waves * x + std::cos(y)) * std::cos(waves * y + 1) +
                   0.1 * std::sin(waves * z + 2 * std::sin(x + y));
  }

  DeviceArray<double> c(start), c_new(points), mu(points), energy(points);
  const dim3 block(16, 4, 4);
  const dim3 grid(blocks_for(n, block.x), blocks_for(n, block.y), blocks_for(n, block.z));
  for (int step = 0; step < steps; ++step) {
    chemical_potential<<<grid, block>>>(n, mu, c, kappa, dx);
    free_energy<<<grid, block>>>(n, energy, c, kappa, dx);
    diffuse<<<grid, block>>>(n, c_new, c, mu, dt, dx);
    copy_back<<<grid, block>>>(n, c, c_new);
  }
  return c.checksum() + energy.checksum();
}

}  // namespace solvers
