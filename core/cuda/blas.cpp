#include <fmt/core.h>

#include <lockstep/core/cuda/blas.hpp>
#include <lockstep/core/error.hpp>

namespace lockstep::cuda {
namespace {

constexpr std::size_t workspace_bytes = std::size_t{32} << 20U;  // what NVIDIA recommends for Hopper

void check(cublasStatus_t status, const char* call) {
  if (status != CUBLAS_STATUS_SUCCESS)
    throw EnvironmentError(fmt::format("{} failed: {}", call, cublasGetStatusString(status)));
}

}  // namespace

Blas::Blas() : workspace_(Place::device, workspace_bytes), handle_(nullptr, cublasDestroy) {
  cublasHandle_t handle = nullptr;
  check(cublasCreate(&handle), "cublasCreate");
  handle_.reset(handle);
}

void Blas::multiply(cudaStream_t stream, int m, int n, int k, const double* a, const double* b,
                    double* c) const {
  const double one = 1;
  const double zero = 0;
  check(cublasSetStream(handle_.get(), stream), "cublasSetStream");  // which resets the workspace
  check(cublasSetWorkspace(handle_.get(), workspace_.data(), workspace_.size()), "cublasSetWorkspace");
  check(cublasDgemm(handle_.get(), CUBLAS_OP_N, CUBLAS_OP_N, m, n, k, &one, a, m, b, k, &zero, c, m),
        "cublasDgemm");
}

}  // namespace lockstep::cuda
