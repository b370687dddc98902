// The run of a user's `Solver`.
#pragma once

#include <lockstep/core/run.hpp>
#include <lockstep/core/strategy.hpp>
#include <lockstep/solver/custom/definition.hpp>

namespace lockstep::custom {

std::unique_ptr<Run> start_run(Solver solver, Strategy& strategy);

/// Waits, and returns a field for each array of the state.
Fields read_state(const Solver& solver, Strategy& strategy);

}  // namespace lockstep::custom
