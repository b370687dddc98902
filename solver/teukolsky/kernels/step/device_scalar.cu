#include <lockstep/solver/teukolsky/kernels/step/device.cuh>

namespace teukolsky = lockstep::teukolsky;

LOCKSTEP_DEVICE_KERNEL(teukolsky::StepKernel<teukolsky::UnsourcedScalar>);
LOCKSTEP_DEVICE_KERNEL(teukolsky::StepKernel<teukolsky::SmallScalar>);
LOCKSTEP_DEVICE_KERNEL(teukolsky::StepKernel<teukolsky::AnyScalar>);
LOCKSTEP_DEVICE_KERNEL(teukolsky::StepKernel<teukolsky::Adaptive<teukolsky::UnsourcedScalar>>);
LOCKSTEP_DEVICE_KERNEL(teukolsky::StepKernel<teukolsky::Adaptive<teukolsky::SmallScalar>>);
