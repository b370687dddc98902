#pragma once

#include <lockstep/solver/teukolsky/physics/case.hpp>

namespace lockstep::teukolsky {

/// A few steps of the same equation, with the same spacing and time step, on a short stretch of the grid. Its
/// first values and sources are moved there. Unless it `keeps_modes`, it has only the lowest ones, and few
/// sources.
Case reduced_case(Case spec, bool keeps_modes);

}  // namespace lockstep::teukolsky
