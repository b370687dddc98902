#include <lockstep/capture/injected/traced_program.hpp>

namespace lockstep::record {

namespace {

std::pair<std::string, int> current_gpu() {
  CUdevice device = 0;
  std::array<char, 256> name{};
  int major = 0, minor = 0;
  LOCKSTEP_RECORDER_CALL(cuCtxGetDevice, &device);
  LOCKSTEP_RECORDER_CALL(cuDeviceGetName, name.data(), name.size() - 1, device);
  LOCKSTEP_RECORDER_CALL(cuDeviceGetAttribute, &major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device);
  LOCKSTEP_RECORDER_CALL(cuDeviceGetAttribute, &minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
  return {name.data(), 10 * major + minor};
}

}  // namespace

void TracedProgram::while_idle(const std::function<void()>& work) {
  LOCKSTEP_RECORDER_CALL(cuCtxPushCurrent, context);
  const std::unique_ptr<CUctx_st, void (*)(CUcontext)> pushed(
      context, [](CUcontext own) { recorder_driver().cuCtxPopCurrent(&own); });
  cuda::check_driver(recorder_driver().cuCtxSynchronize(), "the program's own GPU work");
  const Stopwatch pause;
  if (gpu.first.empty()) gpu = current_gpu();
  work();
  paused_seconds_ += pause.seconds();
}

}  // namespace lockstep::record
