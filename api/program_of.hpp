#pragma once

#include <lockstep/cli/cli.hpp>

namespace lockstep {

/// Each of the two archives has its own, with or without the built-in workloads.
cli::Program program_of(const std::vector<Definition>& definitions);

}  // namespace lockstep
