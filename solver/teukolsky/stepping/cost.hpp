// What a problem costs in memory and in work, counted without running it.
#pragma once

#include <lockstep/core/workload.hpp>
#include <lockstep/solver/teukolsky/physics/problem.hpp>

namespace lockstep::teukolsky {

/// Halos, coefficients and sources are left out: this is the least that the grain could do.
StepCost cost_of_step(const Problem& problem, const Target& target);

/// What a run holds on the host, at most.
double host_bytes(const Problem& problem, const Target& target);

/// Throws `EnvironmentError` if a run would not fit.
void require_memory(const Problem& problem, const Target& target);

}  // namespace lockstep::teukolsky
