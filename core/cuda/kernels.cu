#include <lockstep/core/cuda/steer.hpp>
#include <lockstep/core/empty_kernel.hpp>
#include <lockstep/core/ranks/halo_kernel.hpp>
#include <lockstep/core/reduce.hpp>

LOCKSTEP_DEVICE_KERNEL(lockstep::EmptyKernel);
LOCKSTEP_DEVICE_KERNEL(lockstep::LargestOf);
LOCKSTEP_DEVICE_KERNEL(lockstep::EachPoint<lockstep::HaloCopy>);
#if LOCKSTEP_CONDITIONAL_NODES
LOCKSTEP_DEVICE_KERNEL(lockstep::cuda::Steer);
#endif
