#include <lockstep/solver/jacobi/kernels.hpp>

LOCKSTEP_DEVICE_KERNEL(lockstep::EachPoint<lockstep::jacobi::Sweep>);
LOCKSTEP_DEVICE_KERNEL(lockstep::jacobi::PartialResidual);
LOCKSTEP_DEVICE_KERNEL(lockstep::jacobi::EndIteration);
LOCKSTEP_DEVICE_KERNEL(lockstep::jacobi::FusedIteration);
LOCKSTEP_DEVICE_KERNEL(lockstep::jacobi::OwnedResidual);
LOCKSTEP_DEVICE_KERNEL(lockstep::jacobi::OwnedIteration);
