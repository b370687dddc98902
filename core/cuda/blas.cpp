#include <fmt/format.h>

#include <lockstep/core/cuda/blas.hpp>
#include <lockstep/core/error.hpp>
#include <lockstep/core/support/shared_library.hpp>

namespace lockstep::cuda {
namespace {

constexpr std::size_t workspace_bytes = std::size_t{32} << 20U;  // what NVIDIA recommends for Hopper

/// cuBLAS is loaded on first use, since it maps some hundred megabytes.
struct Cublas {
  SharedLibrary library{LOCKSTEP_CUBLAS_SONAME, LOCKSTEP_CUBLAS_FOLDER};
  LOCKSTEP_LOADED_FUNCTION(cublasCreate);
  LOCKSTEP_LOADED_FUNCTION(cublasDestroy);
  LOCKSTEP_LOADED_FUNCTION(cublasDgemm);
  LOCKSTEP_LOADED_FUNCTION(cublasGetStatusString);
  LOCKSTEP_LOADED_FUNCTION(cublasSetStream);
  LOCKSTEP_LOADED_FUNCTION(cublasSetWorkspace);
};

const Cublas& cublas() {
  static const Cublas functions;
  return functions;
}

void check(cublasStatus_t status, const char* call) {
  if (status != CUBLAS_STATUS_SUCCESS)
    throw EnvironmentError(fmt::format("{} failed: {}", call, cublas().cublasGetStatusString(status)));
}

}  // namespace

Blas::Blas() : workspace_(Place::device, workspace_bytes), handle_(nullptr, cublas().cublasDestroy) {
  cublasHandle_t handle = nullptr;
  check(cublas().cublasCreate(&handle), "cublasCreate");
  handle_.reset(handle);
}

void Blas::multiply(cudaStream_t stream, int m, int n, int k, const double* a, const double* b,
                    double* c) const {
  const double one = 1;
  const double zero = 0;
  check(cublas().cublasSetStream(handle_.get(), stream), "cublasSetStream");  // which resets the workspace
  check(cublas().cublasSetWorkspace(handle_.get(), workspace_.data(), workspace_.size()),
        "cublasSetWorkspace");
  check(cublas().cublasDgemm(handle_.get(), CUBLAS_OP_N, CUBLAS_OP_N, m, n, k, &one, a, m, b, k, &zero, c, m),
        "cublasDgemm");
}

}  // namespace lockstep::cuda
