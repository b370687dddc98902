// A program of your own: define a solver, and get every command of `lockstep` for it. See docs/library.md.
#pragma once

#include <lockstep/adopt/definition.hpp>
#include <lockstep/core/error.hpp>
#include <lockstep/core/math.hpp>

namespace lockstep {

/// Call it from `main`, and return what it returns. The definitions become the default cases.
int run_main(int argc, char** argv, const std::vector<Definition>& definitions);

}  // namespace lockstep
