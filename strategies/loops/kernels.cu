#include <lockstep/core/kernel.hpp>
#include <lockstep/strategies/loops/steer.hpp>

LOCKSTEP_DEVICE_KERNEL(lockstep::cuda::Steer);
LOCKSTEP_DEVICE_KERNEL(lockstep::cuda::SteerUntil);
