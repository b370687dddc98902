// The state of a solver that names none.
#pragma once

#include <lockstep/adopt/definition.hpp>
#include <lockstep/capture/recording.hpp>

namespace lockstep::adopt {

/// From the code of these steps: the device memory that carries over between them, and what they write only
/// for others to read. The arrays are called "array1", "array2" and so on, in the order of their first use.
/// Throws `NotSupported` if the code does not tell.
std::vector<StateArray> derived_state(const capture::Steps& steps, const Solver& solver);

/// From the ranges of a plan: the arrays that it writes, and that were given their first values.
std::vector<StateArray> derived_state(const Solver& solver);

}  // namespace lockstep::adopt
