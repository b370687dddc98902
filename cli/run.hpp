#pragma once

#include <lockstep/cli/case_options.hpp>

namespace lockstep::cli {

/// Prints the case's warnings, runs it into `file` with a progress bar, and prints a line that sums it up.
void run_case(const Invocation& call, const Registry& registry, const NamedCase& subject,
              const std::filesystem::path& file, IfExists if_exists);

}  // namespace lockstep::cli
