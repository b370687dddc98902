// NVML is loaded at run time: a build needs neither its header nor its library.
#include <algorithm>
#include <utility>

#include <dlfcn.h>

#include <lockstep/core/cuda/gpu_status.hpp>

namespace lockstep {
namespace {

constexpr int success = 0;
constexpr int insufficient_size = 7;
constexpr int multiprocessor_clock = 1;

template <class... Arguments>
int call(void* library, const char* name, Arguments... arguments) {
  void* function = library != nullptr ? dlsym(library, name) : nullptr;
  return function != nullptr ? reinterpret_cast<int (*)(Arguments...)>(function)(arguments...) : -1;
}

void* nvml() {
  static void* const library = [] {
    void* opened = dlopen("libnvidia-ml.so.1", RTLD_LAZY);
    return call(opened, "nvmlInit_v2") == success ? opened : nullptr;
  }();
  return library;
}

}  // namespace

std::optional<GpuStatus> read_gpu_status(const Device& device) {
  void* gpu_handle = nullptr;
  unsigned clock = 0;
  unsigned highest = 0;
  if (call(nvml(), "nvmlDeviceGetHandleByPciBusId_v2", device.pci_address.c_str(), &gpu_handle) != success ||
      call(nvml(), "nvmlDeviceGetClockInfo", gpu_handle, multiprocessor_clock, &clock) != success ||
      call(nvml(), "nvmlDeviceGetMaxClockInfo", gpu_handle, multiprocessor_clock, &highest) != success) {
    return std::nullopt;
  }
  GpuStatus status{static_cast<int>(clock), static_cast<int>(highest)};

  unsigned long long reasons = 0;
  call(nvml(), "nvmlDeviceGetCurrentClocksThrottleReasons", gpu_handle, &reasons);
  for (const auto& [bits, name] :
       {std::pair{0x4U, "power cap"}, {0x60U, "heat"}, {0x88U, "hardware slowdown"}}) {
    if ((reasons & bits) != 0) status.throttling.emplace_back(name);
  }

  unsigned processes = 0;  // with no room for the list, it gives the count
  if (call(nvml(), "nvmlDeviceGetComputeRunningProcesses_v3", gpu_handle, &processes,
           static_cast<void*>(nullptr)) == insufficient_size)
    status.other_processes = std::max(static_cast<int>(processes) - 1, 0);
  return status;
}

}  // namespace lockstep
