#include <lockstep/tests/support/small_kernels.hpp>

LOCKSTEP_DEVICE_KERNEL(lockstep::EachPoint<lockstep::test::Mix>);
LOCKSTEP_DEVICE_KERNEL(lockstep::EachPoint<lockstep::test::AddWhole>);
LOCKSTEP_DEVICE_KERNEL(lockstep::EachPoint<lockstep::test::KeepLarger>);
LOCKSTEP_DEVICE_KERNEL(lockstep::EachPoint<lockstep::test::RoundsByProcessor>);
LOCKSTEP_DEVICE_KERNEL(lockstep::EachPoint<lockstep::test::AddIfLarge>);
LOCKSTEP_DEVICE_KERNEL(lockstep::EachPoint<lockstep::test::LookUp>);
LOCKSTEP_DEVICE_KERNEL(lockstep::EachPoint<lockstep::test::SetDrive>);
LOCKSTEP_DEVICE_KERNEL(lockstep::EachPoint<lockstep::test::UseDrive>);
LOCKSTEP_DEVICE_KERNEL(lockstep::EachPoint<lockstep::test::EveryOperation>);
LOCKSTEP_DEVICE_KERNEL(lockstep::test::AddClusterSize);
LOCKSTEP_DEVICE_KERNEL(lockstep::EachPoint<lockstep::test::Logistic>);
