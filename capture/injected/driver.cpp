#include <lockstep/capture/injected/driver.hpp>
#include <lockstep/core/cuda/device.hpp>

namespace lockstep {

const record::RecorderDriver& record::recorder_driver() {
  static const auto* const loaded = new RecorderDriver;  // it is needed while the program exits
  return *loaded;
}

// The recorder brings no CUDA runtime into the program, so it answers these two itself.
int driver_version() {
  int version = 0;
  record::recorder_driver().cuDriverGetVersion(&version);
  return version;
}

int toolkit_version() { return CUDA_VERSION; }

}  // namespace lockstep
