// It is compiled once for each FUNCTOR, and each time for another architecture than the project's.
#include <lockstep/tests/support/small_kernels.hpp>

LOCKSTEP_DEVICE_KERNEL(lockstep::EachPoint<lockstep::test::FUNCTOR>);
