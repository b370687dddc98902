#pragma once

#include <lockstep/cli/cli.hpp>

namespace lockstep::test {

/// The program, with the fault that LOCKSTEP_TEST_FAULT names in each strategy's seventh plan: "throws",
/// "refuses", "dies", or "stale", which leaves out the halo exchange's last operation from then on.
cli::Program planted_program();

}  // namespace lockstep::test
