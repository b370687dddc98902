#include <lockstep/verify/audit/byte_watch.hpp>
#include <lockstep/verify/audit/late_copy.hpp>

LOCKSTEP_DEVICE_KERNEL(lockstep::audit::LateCopy);
LOCKSTEP_DEVICE_KERNEL(lockstep::EachPoint<lockstep::audit::ByteWatch>);
