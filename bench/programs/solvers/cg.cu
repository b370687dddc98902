// Conjugate gradients for the five-point Laplacian with zero boundary values. A step is one iteration. The
// scalars stay on the device, so the host never waits.
#include <cmath>
#include <numeric>
#include <vector>

#include "solvers.cuh"

namespace solvers {
namespace {

constexpr int block = 256;

/// Once the residual is about to underflow, the iteration stands still instead of dividing zero by zero.
__device__ double ratio(double numerator, double denominator) {
  return denominator > 1e-280 ? numerator / denominator : 0;
}

__device__ double sum_over_block(double value) {
  __shared__ double sums[block];
  sums[threadIdx.x] = value;
  __syncthreads();
  for (unsigned half = block / 2; half > 0; half /= 2) {
    if (threadIdx.x < half) sums[threadIdx.x] += sums[threadIdx.x + half];
    __syncthreads();
  }
  return sums[0];
}

__global__ void apply_laplacian(int n, double* out, const double* p) {
  const int point = blockIdx.x * blockDim.x + threadIdx.x;
  if (point >= n * n) return;
  const int i = point % n, j = point / n;
  double sum = 4 * p[point];
  if (i > 0) sum -= p[point - 1];
  if (i < n - 1) sum -= p[point + 1];
  if (j > 0) sum -= p[point - n];
  if (j < n - 1) sum -= p[point + n];
  out[point] = sum;
}

__global__ void partial_dot(int points, double* partial, const double* a, const double* b) {
  const int point = blockIdx.x * blockDim.x + threadIdx.x;
  const double sum = sum_over_block(point < points ? a[point] * b[point] : 0);
  if (threadIdx.x == 0) partial[blockIdx.x] = sum;
}

__global__ void finish_dot(int count, double* result, const double* partial) {
  double sum = 0;
  for (int i = threadIdx.x; i < count; i += block) sum += partial[i];
  sum = sum_over_block(sum);
  if (threadIdx.x == 0) *result = sum;
}

__global__ void update_solution(int points, double* x, const double* p, const double* rr, const double* pap) {
  const int point = blockIdx.x * blockDim.x + threadIdx.x;
  if (point < points) x[point] += ratio(*rr, *pap) * p[point];
}

__global__ void update_residual(int points, double* r, const double* ap, const double* rr,
                                const double* pap) {
  const int point = blockIdx.x * blockDim.x + threadIdx.x;
  if (point < points) r[point] -= ratio(*rr, *pap) * ap[point];
}

__global__ void update_direction(int points, double* p, const double* r, const double* rr_new,
                                 const double* rr) {
  const int point = blockIdx.x * blockDim.x + threadIdx.x;
  if (point < points) p[point] = r[point] + ratio(*rr_new, *rr) * p[point];
}

__global__ void keep_norm(double* rr, const double* rr_new) { *rr = *rr_new; }

}  // namespace

double cg(int n, int steps) {
  const int points = n * n;
  std::vector<double> b(points);
  for (int point = 0; point < points; ++point) {
    const int i = point % n, j = point / n;
    const double x = (i + 1.0) / (n + 1), y = (j + 1.0) / (n + 1);
    b[point] = std::exp(x - 2 * y * y) * std::cos(9 * x * y) / points;
  }
  const std::vector<double> norm{std::inner_product(b.begin(), b.end(), b.begin(), 0.0)};

  const unsigned grid = blocks_for(points, block);
  DeviceArray<double> x(points), r(b), p(b), ap(points), partial(grid), rr(norm), rr_new(1), pap(1);
  for (int step = 0; step < steps; ++step) {
    apply_laplacian<<<grid, block>>>(n, ap, p);
    partial_dot<<<grid, block>>>(points, partial, p, ap);
    finish_dot<<<1, block>>>(grid, pap, partial);
    update_solution<<<grid, block>>>(points, x, p, rr, pap);
    update_residual<<<grid, block>>>(points, r, ap, rr, pap);
    partial_dot<<<grid, block>>>(points, partial, r, r);
    finish_dot<<<1, block>>>(grid, rr_new, partial);
    update_direction<<<grid, block>>>(points, p, r, rr_new, rr);
    keep_norm<<<1, 1>>>(rr, rr_new);
  }
  return x.checksum();
}

}  // namespace solvers
