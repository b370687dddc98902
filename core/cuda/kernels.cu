#include <lockstep/core/count_step.hpp>
#include <lockstep/core/cuda/scan_kernels.hpp>
#include <lockstep/core/empty_kernel.hpp>
#include <lockstep/core/ranks/halo_kernel.hpp>
#include <lockstep/core/reduce.hpp>

LOCKSTEP_DEVICE_KERNEL(lockstep::EmptyKernel);
LOCKSTEP_DEVICE_KERNEL(lockstep::LargestOf);
LOCKSTEP_DEVICE_KERNEL(lockstep::EachPoint<lockstep::HaloCopy>);
LOCKSTEP_DEVICE_KERNEL(lockstep::EachPoint<lockstep::CountStep>);
LOCKSTEP_DEVICE_KERNEL(lockstep::EachPoint<lockstep::FindDifference<std::byte>>);
LOCKSTEP_DEVICE_KERNEL(lockstep::EachPoint<lockstep::FindDifference<std::uint64_t>>);
LOCKSTEP_DEVICE_KERNEL(lockstep::FindHighest<lockstep::IsNotFinite<std::uint16_t>>);
LOCKSTEP_DEVICE_KERNEL(lockstep::FindHighest<lockstep::IsNotFinite<std::uint32_t>>);
LOCKSTEP_DEVICE_KERNEL(lockstep::FindHighest<lockstep::IsNotFinite<std::uint64_t>>);
LOCKSTEP_DEVICE_KERNEL(lockstep::FindHighest<lockstep::ShareOfTolerance<float>>);
LOCKSTEP_DEVICE_KERNEL(lockstep::FindHighest<lockstep::ShareOfTolerance<double>>);
LOCKSTEP_DEVICE_KERNEL(lockstep::DigestPieces);
