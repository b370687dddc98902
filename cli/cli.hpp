#pragma once

#include <ostream>
#include <string>
#include <vector>

#include <lockstep/core/strategy.hpp>
#include <lockstep/solver/custom/definition.hpp>

namespace lockstep::cli {

/// A run that a signal stopped exits with 128 and its number, as a shell would report it.
enum ExitStatus : int { success = 0, check_failed = 1, bad_input = 2, bad_environment = 3 };

/// What a program adds to the commands.
struct Program {
  std::vector<Definition> definitions{};
  std::function<void(StrategyKind&)> adjust{};  ///< for tests, which plant faults in strategies
};

/// Runs one command line, without the program's name. Results go to `out`; progress and errors to `err`.
int run(std::vector<std::string> arguments, std::ostream& out, std::ostream& err,
        const Program& program = {});
/// The same, as all that a process does.
int run_process(int argc, char** argv, const Program& program = {});

}  // namespace lockstep::cli
