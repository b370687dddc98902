#include <lockstep/core/cuda/steer.hpp>
#include <lockstep/core/empty_kernel.hpp>

LOCKSTEP_DEVICE_KERNEL(lockstep::EmptyKernel);
#if LOCKSTEP_CONDITIONAL_NODES
LOCKSTEP_DEVICE_KERNEL(lockstep::cuda::Steer);
#endif
