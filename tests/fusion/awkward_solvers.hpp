#pragma once

#include <lockstep/api/program.hpp>

namespace lockstep::test {

/// Solvers of awkward_kernels.hpp, each of which is fused whole. Their `n` is a multiple of 10.
std::vector<Definition> awkward_solvers();

}  // namespace lockstep::test
