#include <lockstep/tests/fusion/awkward_kernels.hpp>
#include <lockstep/tests/fusion/kernels.hpp>

LOCKSTEP_DEVICE_KERNEL(lockstep::EachPoint<lockstep::test::Blend>);
LOCKSTEP_DEVICE_KERNEL(lockstep::EachPoint<lockstep::test::Mean>);
LOCKSTEP_DEVICE_KERNEL(lockstep::EachPoint<lockstep::test::FromTheLeft>);
LOCKSTEP_DEVICE_KERNEL(lockstep::EachPoint<lockstep::test::FromAbove>);
LOCKSTEP_DEVICE_KERNEL(lockstep::EachPoint<lockstep::test::Halve>);
LOCKSTEP_DEVICE_KERNEL(lockstep::EachPoint<lockstep::test::Fade>);
LOCKSTEP_DEVICE_KERNEL(lockstep::EachPoint<lockstep::test::FromBoth>);
LOCKSTEP_DEVICE_KERNEL(lockstep::EachPoint<lockstep::test::Unfit<true>>);
LOCKSTEP_DEVICE_KERNEL(lockstep::EachPoint<lockstep::test::Unfit<false>>);
LOCKSTEP_DEVICE_KERNEL(lockstep::EachPoint<lockstep::test::LateNeighbour>);
LOCKSTEP_DEVICE_KERNEL(lockstep::EachPoint<lockstep::test::Clamped>);
LOCKSTEP_DEVICE_KERNEL(lockstep::EachPoint<lockstep::test::Upwind>);
LOCKSTEP_DEVICE_KERNEL(lockstep::EachPoint<lockstep::test::Filter>);
LOCKSTEP_DEVICE_KERNEL(lockstep::EachPoint<lockstep::test::ByValue>);
LOCKSTEP_DEVICE_KERNEL(lockstep::EachPoint<lockstep::test::Driven>);
LOCKSTEP_DEVICE_KERNEL(lockstep::EachPoint<lockstep::test::AgeCells>);
LOCKSTEP_DEVICE_KERNEL(lockstep::EachPoint<lockstep::test::ByAddress>);
LOCKSTEP_DEVICE_KERNEL(lockstep::EachPoint<lockstep::test::Mixture>);
