#include <lockstep/tests/support/small_kernels.hpp>

LOCKSTEP_DEVICE_KERNEL(lockstep::EachPoint<lockstep::test::Mix>);
LOCKSTEP_DEVICE_KERNEL(lockstep::EachPoint<lockstep::test::AddWhole>);
LOCKSTEP_DEVICE_KERNEL(lockstep::EachPoint<lockstep::test::KeepLarger>);
LOCKSTEP_DEVICE_KERNEL(lockstep::EachPoint<lockstep::test::RoundsByProcessor>);
