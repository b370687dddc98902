#pragma once

#include <lockstep/api/program.hpp>

namespace lockstep::test {

/// The solvers of the examples that call `lockstep_fuse`.
std::vector<Definition> fused_examples();

}  // namespace lockstep::test
