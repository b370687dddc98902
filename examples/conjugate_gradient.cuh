// Conjugate gradients for Poisson's equation on a square, on cuBLAS and cuSPARSE. It is plain CUDA, and
// conjugate_gradient.cu adopts it.
#pragma once

#include <cmath>

#include <cublas_v2.h>
#include <cusparse.h>

#include "cuda_helpers.cuh"

namespace poisson {

constexpr int side = 128;
constexpr int n = side * side;
constexpr double converged = 1e-20;  ///< for the squared norm of the residual

/// The right-hand side is made from this, so it solves the discrete problem.
inline double solution(int point) {
  const double x = (point % side + 1.0) / (side + 1);
  const double y = (point / side + 1.0) / (side + 1);
  return x * (1 - x) * y * (1 - y) * std::exp(x + 2 * y);
}

/// The five-point Laplacian, negated, in compressed sparse rows.
struct Matrix {
  Matrix() {
    const auto add = [&](int column, double value) {
      columns.push_back(column);
      values.push_back(value);
    };
    for (int row = 0; row < n; ++row) {
      if (row >= side) add(row - side, -1);
      if (row % side > 0) add(row - 1, -1);
      add(row, 4);
      if (row % side < side - 1) add(row + 1, -1);
      if (row < n - side) add(row + side, -1);
      offsets.push_back(static_cast<int>(columns.size()));
    }
  }

  std::vector<int> offsets{0}, columns;
  std::vector<double> values;
};

/// They stay on the device, so a step never waits. Each is a constant, or is written before a step reads it.
struct Scalars {
  double zero = 0, one = 1;
  double pq = 0, alpha = 0, minus_alpha = 0, old_rr = 0, beta = 0;
};

__global__ void find_alpha(const double* rr, Scalars* s) {
  s->alpha = *rr / s->pq;
  s->minus_alpha = -s->alpha;
  s->old_rr = *rr;
}

__global__ void find_beta(const double* rr, Scalars* s) { s->beta = *rr / s->old_rr; }

/// Its memory and handles last as long as the process.
class ConjugateGradient {
 public:
  void set_up() {
    const Matrix a;
    std::vector<double> b(n);
    double bb = 0;
    for (int row = 0; row < n; ++row) {
      for (int k = a.offsets[row]; k < a.offsets[row + 1]; ++k)
        b[row] += a.values[k] * solution(a.columns[k]);
      bb += b[row] * b[row];
    }
    x = device_zeros<double>(n);
    r = to_device(b);
    p = to_device(b);
    rr = to_device(std::vector{bb});
    q_ = device_zeros<double>(n);
    s_ = to_device(std::vector{Scalars{}});

    check(cublasCreate(&blas_));
    check(cublasSetPointerMode(blas_, CUBLAS_POINTER_MODE_DEVICE));
    check(cudaMalloc(&blas_workspace_, blas_workspace_bytes));

    check(cusparseCreate(&sparse_));
    check(cusparseSetPointerMode(sparse_, CUSPARSE_POINTER_MODE_DEVICE));
    check(cusparseCreateCsr(&matrix_, n, n, std::ssize(a.values), to_device(a.offsets), to_device(a.columns),
                            to_device(a.values), CUSPARSE_INDEX_32I, CUSPARSE_INDEX_32I,
                            CUSPARSE_INDEX_BASE_ZERO, CUDA_R_64F));
    check(cusparseCreateDnVec(&p_vector_, n, p, CUDA_R_64F));
    check(cusparseCreateDnVec(&q_vector_, n, q_, CUDA_R_64F));
    std::size_t bytes = 0;
    check(cusparseSpMV_bufferSize(sparse_, CUSPARSE_OPERATION_NON_TRANSPOSE, &s_->one, matrix_, p_vector_,
                                  &s_->zero, q_vector_, CUDA_R_64F, algorithm, &bytes));
    check(cudaMalloc(&sparse_workspace_, bytes));
  }

  void step(cudaStream_t stream) {
    check(cusparseSetStream(sparse_, stream));
    check(cublasSetStream(blas_, stream));
    // cublasSetStream drops the workspace, and without one cuBLAS allocates inside a captured graph.
    check(cublasSetWorkspace(blas_, blas_workspace_, blas_workspace_bytes));

    check(cusparseSpMV(sparse_, CUSPARSE_OPERATION_NON_TRANSPOSE, &s_->one, matrix_, p_vector_, &s_->zero,
                       q_vector_, CUDA_R_64F, algorithm, sparse_workspace_));  // q = A p
    check(cublasDdot(blas_, n, p, 1, q_, 1, &s_->pq));
    find_alpha<<<1, 1, 0, stream>>>(rr, s_);
    check(cudaGetLastError());
    check(cublasDaxpy(blas_, n, &s_->alpha, p, 1, x, 1));         // x += alpha p
    check(cublasDaxpy(blas_, n, &s_->minus_alpha, q_, 1, r, 1));  // r -= alpha q
    check(cublasDdot(blas_, n, r, 1, r, 1, rr));
    find_beta<<<1, 1, 0, stream>>>(rr, s_);
    check(cudaGetLastError());
    check(cublasDscal(blas_, n, &s_->beta, p, 1));  // p = r + beta p
    check(cublasDaxpy(blas_, n, &s_->one, r, 1, p, 1));
  }

  double* x = nullptr;   ///< the solution so far
  double* r = nullptr;   ///< its residual
  double* p = nullptr;   ///< the search direction
  double* rr = nullptr;  ///< one value: r . r

 private:
  /// Unlike the default, it gives the same bits in every run.
  static constexpr cusparseSpMVAlg_t algorithm = CUSPARSE_SPMV_CSR_ALG2;
  static constexpr std::size_t blas_workspace_bytes = 4 << 20;

  double* q_ = nullptr;
  Scalars* s_ = nullptr;
  cublasHandle_t blas_ = nullptr;
  void* blas_workspace_ = nullptr;
  cusparseHandle_t sparse_ = nullptr;
  void* sparse_workspace_ = nullptr;
  cusparseSpMatDescr_t matrix_ = nullptr;
  cusparseDnVecDescr_t p_vector_ = nullptr, q_vector_ = nullptr;
};

}  // namespace poisson
