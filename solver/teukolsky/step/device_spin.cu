#include <lockstep/solver/teukolsky/step/device.cuh>

namespace teukolsky = lockstep::teukolsky;

LOCKSTEP_DEVICE_KERNEL(teukolsky::StepKernel<teukolsky::SmallSpin>);
LOCKSTEP_DEVICE_KERNEL(teukolsky::StepKernel<teukolsky::AnySpin>);
