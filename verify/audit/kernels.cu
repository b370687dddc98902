#include <lockstep/verify/audit/late_copy.hpp>

LOCKSTEP_DEVICE_KERNEL(lockstep::audit::LateCopy);
