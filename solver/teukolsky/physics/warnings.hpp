// Cases that run and stay finite, but give a wrong answer. docs/teukolsky/equations.md lists the limits.
#pragma once

#include <lockstep/solver/teukolsky/physics/case.hpp>

namespace lockstep::teukolsky {

/// When the first reflection from an end of the grid reaches `r_star`. It is infinite for data that say
/// nothing of where they lie: a seed, or an initial state.
double clean_time(const Case& spec, double r_star);

/// Three digits, rounded to the safe side, for the value that a warning names.
double rounded(double value, bool up);

/// Each warning names the key and the value that would fix it.
std::vector<std::string> warnings_for(const Case& spec);

}  // namespace lockstep::teukolsky
