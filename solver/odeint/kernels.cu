#include <lockstep/solver/odeint/clock.hpp>
#include <lockstep/solver/odeint/error_norm.hpp>
#include <lockstep/solver/odeint/kept_acceleration.hpp>
#include <lockstep/solver/odeint/weighted_sum.hpp>

LOCKSTEP_DEVICE_KERNEL(lockstep::odeint::StoreSum);
LOCKSTEP_DEVICE_KERNEL(lockstep::odeint::PartialError);
LOCKSTEP_DEVICE_KERNEL(lockstep::EachPoint<lockstep::odeint::CountStep>);
LOCKSTEP_DEVICE_KERNEL(lockstep::EachPoint<lockstep::odeint::RestoreAcceleration>);
