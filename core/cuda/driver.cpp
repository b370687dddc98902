#include <algorithm>

#include <fmt/format.h>

#include <lockstep/core/captured_node.hpp>
#include <lockstep/core/cuda/device.hpp>
#include <lockstep/core/cuda/driver.hpp>

namespace lockstep::cuda {

const Driver& driver() {
  static const Driver loaded = [] {
    if (std::min(driver_version(), toolkit_version()) < 12040)
      throw UnreadableCapture("reading a captured graph needs a toolkit and a driver of CUDA 12.4 or later");
    return Driver();
  }();
  return loaded;
}

CUcontext current_context() {
  CUcontext context = nullptr;
  LOCKSTEP_DRIVER_CALL(cuCtxGetCurrent, &context);
  return context;
}

void check_driver(CUresult status, const char* call) {
  if (status == CUDA_SUCCESS) return;
  const char* name = nullptr;
  driver().cuGetErrorName(status, &name);
  throw DeviceError(fmt::format("{} failed with {}", call, name != nullptr ? name : "an unknown error"));
}

}  // namespace lockstep::cuda
