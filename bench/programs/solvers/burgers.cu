// The viscous Burgers' equations in 2-D, with upwind differences. Both velocities stay positive.
#include <cmath>
#include <vector>

#include "solvers.cuh"

namespace solvers {
namespace {

__device__ double advanced(const double* f, int point, int n, double u, double v, double nu, double dt,
                           double dx, double dy) {
  const double centre = f[point];
  const double west = f[point - 1], east = f[point + 1], south = f[point - n], north = f[point + n];
  return centre - dt / dx * u * (centre - west) - dt / dy * v * (centre - south) +
         nu * dt / (dx * dx) * (east - 2 * centre + west) +
         nu * dt / (dy * dy) * (north - 2 * centre + south);
}

__global__ void advance_interior(int n, double* u_new, double* v_new, const double* u, const double* v,
                                 double nu, double dt, double dx, double dy) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x + 1;
  const int j = blockIdx.y * blockDim.y + threadIdx.y + 1;
  if (i >= n - 1 || j >= n - 1) return;
  const int point = j * n + i;
  const double u_here = u[point], v_here = v[point];
  u_new[point] = advanced(u, point, n, u_here, v_here, nu, dt, dx, dy);
  v_new[point] = advanced(v, point, n, u_here, v_here, nu, dt, dx, dy);
}

/// The first and the last row have fixed values.
__global__ void set_boundary_rows(int n, double* u, double* v) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  u[i] = u[(n - 1) * n + i] = 1;
  v[i] = v[(n - 1) * n + i] = 1;
}

/// The first and the last column have no normal gradient.
__global__ void set_boundary_columns(int n, double* u, double* v) {
  const int j = blockIdx.x * blockDim.x + threadIdx.x;
  if (j >= n) return;
  const int first = j * n, last = first + n - 1;
  u[first] = u[first + 1];
  v[first] = v[first + 1];
  u[last] = u[last - 1];
  v[last] = v[last - 1];
}

__global__ void copy_back(int points, double* u, double* v, const double* u_new, const double* v_new) {
  const int point = blockIdx.x * blockDim.x + threadIdx.x;
  if (point >= points) return;
  u[point] = u_new[point];
  v[point] = v_new[point];
}

}  // namespace

double burgers(int n, int steps) {
  constexpr double nu = 0.01, max_speed = 1.5;
  const int points = n * n;
  const double dx = 2.0 / (n - 1), dy = 1.5 / (n - 1);
  const double dt = 0.2 / (2 * max_speed / dy + 4 * nu / (dy * dy));

  std::vector<double> u_start(points), v_start(points);
  for (int j = 0; j < n; ++j) {
    for (int i = 0; i < n; ++i) {
      const double x = pi * i / (n - 1), y = pi * j / (n - 1);
      u_start[j * n + i] = 1 + 0.5 * std::cos(2 * x) * std::sin(3 * y);
      v_start[j * n + i] = 1 + 0.4 * std::cos(5 * x) * std::sin(y);
    }
  }

  DeviceArray<double> u(u_start), v(v_start), u_new(points), v_new(points);
  const dim3 block(16, 16);
  const dim3 grid(blocks_for(n - 2, block.x), blocks_for(n - 2, block.y));
  for (int step = 0; step < steps; ++step) {
    advance_interior<<<grid, block>>>(n, u_new, v_new, u, v, nu, dt, dx, dy);
    set_boundary_rows<<<blocks_for(n, 256), 256>>>(n, u_new, v_new);
    set_boundary_columns<<<blocks_for(n, 256), 256>>>(n, u_new, v_new);
    copy_back<<<blocks_for(points, 256), 256>>>(points, u, v, u_new, v_new);
  }
  return u.checksum() + v.checksum();
}

}  // namespace solvers
