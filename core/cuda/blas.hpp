#pragma once

#include <cublas_v2.h>

#include <lockstep/core/buffer.hpp>

namespace lockstep::cuda {

/// A cuBLAS handle with a workspace of its own; without one, cuBLAS would add allocation nodes to a graph.
class Blas {
 public:
  Blas();

  /// An operation that uses this handle lists it among its writes, so that no two run at once.
  [[nodiscard]] Range workspace() const { return workspace_.range(); }

  /// c = a b, column-major, where a is m by k and b is k by n.
  void multiply(cudaStream_t stream, int m, int n, int k, const double* a, const double* b, double* c) const;

 private:
  Array<std::byte> workspace_;
  std::unique_ptr<cublasContext, cublasStatus_t (*)(cublasHandle_t)> handle_;
};

}  // namespace lockstep::cuda
