#include <lockstep/core/count_step.hpp>
#include <lockstep/core/cuda/find_difference.hpp>
#include <lockstep/core/empty_kernel.hpp>
#include <lockstep/core/ranks/halo_kernel.hpp>
#include <lockstep/core/reduce.hpp>

LOCKSTEP_DEVICE_KERNEL(lockstep::EmptyKernel);
LOCKSTEP_DEVICE_KERNEL(lockstep::LargestOf);
LOCKSTEP_DEVICE_KERNEL(lockstep::EachPoint<lockstep::HaloCopy>);
LOCKSTEP_DEVICE_KERNEL(lockstep::EachPoint<lockstep::CountStep>);
LOCKSTEP_DEVICE_KERNEL(lockstep::EachPoint<lockstep::FindDifference<std::byte>>);
LOCKSTEP_DEVICE_KERNEL(lockstep::EachPoint<lockstep::FindDifference<std::uint64_t>>);
