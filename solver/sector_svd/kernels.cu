#include <lockstep/core/kernel.hpp>
#include <lockstep/solver/sector_svd/kernels.hpp>

LOCKSTEP_DEVICE_KERNEL(lockstep::EachPoint<lockstep::sector_svd::Transpose<float>>);
LOCKSTEP_DEVICE_KERNEL(lockstep::EachPoint<lockstep::sector_svd::Transpose<double>>);
