#include <lockstep/solver/launch_cost/kernels.hpp>

LOCKSTEP_DEVICE_KERNEL(lockstep::launch_cost::Tick);
