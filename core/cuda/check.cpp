#include <filesystem>

#include <fmt/format.h>

#include <lockstep/core/cuda/check.hpp>
#include <lockstep/core/error.hpp>

namespace lockstep::cuda {

void fail(cudaError_t status, const char* call, const char* file, int line) {
  discard(status);
  throw DeviceError(fmt::format("{} failed with {}: {} ({}:{})", call, cudaGetErrorName(status),
                                cudaGetErrorString(status), std::filesystem::path(file).filename().string(),
                                line));
}

}  // namespace lockstep::cuda
