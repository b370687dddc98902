// The limits of a run, and the cases that exceed them but may stay finite. docs/teukolsky/equations.md lists
// them.
#pragma once

#include <lockstep/solver/hyperboloidal/case.hpp>

namespace lockstep::hyperboloidal {

/// The default of `equation.ko_epsilon`. It needs the mass and the grid.
double stable_dissipation(const Case& spec);
/// The default of `time.dt`. It needs the whole equation and the grid.
double stable_step(const Case& spec);

/// The share of its peak below which a waveform is rounding noise.
double rounding_noise(const Case& spec);
/// Why the grid would get the tail of that mode wrong at that radius and time, with the remedy.
std::optional<std::string> tail_fault(const Case& spec, Mode mode, double r, double time);

/// Each warning names the key and the value that would fix it.
std::vector<std::string> warnings_for(const Case& spec);

}  // namespace lockstep::hyperboloidal
