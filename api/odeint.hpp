// `State`, `Algebra` and `Operations` for Boost.Odeint's explicit steppers, the `Recorder` that collects what
// they do, and the `Clock`. See docs/library.md.
#pragma once

#include <lockstep/solver/odeint/clock.hpp>
#include <lockstep/solver/odeint/steppers.hpp>
