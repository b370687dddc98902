#include <lockstep/solver/mlp/kernels.hpp>

LOCKSTEP_DEVICE_KERNEL(lockstep::EachPoint<lockstep::mlp::Activate>);
