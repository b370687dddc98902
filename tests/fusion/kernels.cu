#include <lockstep/tests/fusion/kernels.hpp>

LOCKSTEP_DEVICE_KERNEL(lockstep::EachPoint<lockstep::test::Blend>);
LOCKSTEP_DEVICE_KERNEL(lockstep::EachPoint<lockstep::test::Mean>);
LOCKSTEP_DEVICE_KERNEL(lockstep::EachPoint<lockstep::test::FromTheLeft>);
LOCKSTEP_DEVICE_KERNEL(lockstep::EachPoint<lockstep::test::Halve>);
