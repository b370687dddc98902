#pragma once

#include <ostream>
#include <string>
#include <vector>

#include <lockstep/adopt/workload.hpp>
#include <lockstep/io/catalog.hpp>
#include <lockstep/run/failure.hpp>

namespace lockstep::cli {

using enum ExitStatus;

struct CommandEntry;

/// What a program has beyond the commands that all have.
struct Program {
  std::vector<Definition> definitions{};
  adopt::FloatFlags float_flags = adopt::FloatFlags::user;  ///< that the definitions were compiled with
  Catalog built_in{};
  std::vector<const CommandEntry*> more_commands{};
  std::string commit{};                         ///< of a user's program; empty for Lockstep itself
  std::function<void(StrategyKind&)> adjust{};  ///< for tests, which plant faults in strategies
  std::string name{};                           ///< for the help; by default that of the executable
  /// For a script, its interpreter and the other words that start it again.
  std::vector<std::string> relaunch{};
  /// The library that `record` injects. Without a value it has no such command; it is empty if the build
  /// lacks it.
  std::optional<std::string_view> recorder{};

  /// The words that start this program again.
  [[nodiscard]] std::vector<std::string> own_command() const {
    return !relaunch.empty() ? relaunch
                             : std::vector{std::filesystem::read_symlink("/proc/self/exe").string()};
  }
};

/// Runs one command line, without the program's name. Results go to `out`; progress and errors to `err`.
int run(std::vector<std::string> arguments, std::ostream& out, std::ostream& err, const Program& program);
/// The same, as all that a process does.
int run_process(int argc, char** argv, const Program& program);

}  // namespace lockstep::cli
