#include <lockstep/bench/timing/ceiling_kernels.hpp>

LOCKSTEP_DEVICE_KERNEL(lockstep::EachPoint<lockstep::FmaChains>);
