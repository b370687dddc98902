#include <lockstep/fusion/rehearsal_kernels.hpp>

LOCKSTEP_DEVICE_KERNEL(lockstep::EachPoint<lockstep::fusion::UnifyNans<float>>);
LOCKSTEP_DEVICE_KERNEL(lockstep::EachPoint<lockstep::fusion::UnifyNans<double>>);
LOCKSTEP_DEVICE_KERNEL(lockstep::EachPoint<lockstep::fusion::FindSpans<float>>);
LOCKSTEP_DEVICE_KERNEL(lockstep::EachPoint<lockstep::fusion::FindSpans<double>>);
LOCKSTEP_DEVICE_KERNEL(lockstep::EachPoint<lockstep::fusion::Roughen<float>>);
LOCKSTEP_DEVICE_KERNEL(lockstep::EachPoint<lockstep::fusion::Roughen<double>>);
