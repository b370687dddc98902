// What the driver says of a GPU's clocks and users. It is only read; nothing is ever changed.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <lockstep/core/cuda/device.hpp>

namespace lockstep {

struct GpuStatus {
  int clock_mhz = 0;
  int highest_clock_mhz = 0;
  std::vector<std::string> throttling{};  ///< "power cap", say
  int other_processes = 0;
};

/// None if NVML, which comes with the driver, is missing or does not know the GPU.
std::optional<GpuStatus> read_gpu_status(const Device& device);

}  // namespace lockstep
