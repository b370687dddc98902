#pragma once

#include <lockstep/adopt/definition.hpp>

namespace lockstep::test {

/// A solver of 2 to 12 operations with right declarations, whose sizes lie round the edges of tiles. It has
/// stencils along rows or on a grid, kernels of two rows, scalars and copies. With an odd seed it also has
/// reductions, gathers, barriers, and ranges that say nothing.
Definition random_solver(unsigned seed);

}  // namespace lockstep::test
