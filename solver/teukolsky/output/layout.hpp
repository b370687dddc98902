#pragma once

#include <lockstep/io/run_layout.hpp>
#include <lockstep/solver/teukolsky/physics/problem.hpp>

namespace lockstep::teukolsky {

/// The datasets of a Teukolsky run file: the grid, a complex state, the probes and the snapshots.
std::unique_ptr<RunLayout> make_layout(std::shared_ptr<const Problem> problem);

}  // namespace lockstep::teukolsky
