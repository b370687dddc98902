#include <lockstep/solver/rk4/kernels.hpp>

LOCKSTEP_DEVICE_KERNEL(lockstep::EachPoint<lockstep::rk4::Rotate>);
