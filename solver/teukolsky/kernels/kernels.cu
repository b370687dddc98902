// Device code of the fine and fused grains.
#include <lockstep/solver/teukolsky/kernels/mode_kernels.hpp>
#include <lockstep/solver/teukolsky/kernels/rhs_kernel.hpp>

using lockstep::EachPoint;
namespace teukolsky = lockstep::teukolsky;

LOCKSTEP_DEVICE_KERNEL(EachPoint<teukolsky::Difference<1>>);
LOCKSTEP_DEVICE_KERNEL(EachPoint<teukolsky::Difference<2>>);
LOCKSTEP_DEVICE_KERNEL(EachPoint<teukolsky::Dissipate>);
LOCKSTEP_DEVICE_KERNEL(EachPoint<teukolsky::Assemble>);
LOCKSTEP_DEVICE_KERNEL(EachPoint<teukolsky::Square>);
LOCKSTEP_DEVICE_KERNEL(EachPoint<teukolsky::Accumulate>);
LOCKSTEP_DEVICE_KERNEL(EachPoint<teukolsky::AddSource>);
LOCKSTEP_DEVICE_KERNEL(EachPoint<teukolsky::EndStep>);
LOCKSTEP_DEVICE_KERNEL(teukolsky::FusedRhs<false>);
LOCKSTEP_DEVICE_KERNEL(teukolsky::FusedRhs<true>);
