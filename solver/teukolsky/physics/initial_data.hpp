#pragma once

#include <lockstep/solver/teukolsky/physics/problem.hpp>

namespace lockstep::teukolsky {

/// Adds the case's Gaussians, then its seeded data, to a state in the kernels' layout.
void add_initial_data(const Problem& problem, std::vector<double>& state);

}  // namespace lockstep::teukolsky
