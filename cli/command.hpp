// A command is one file, which holds its options, and prints what the library returns.
#pragma once

#include <lockstep/cli/cli.hpp>
#include <lockstep/cli/command_line.hpp>

namespace lockstep::cli {

/// What every command is given.
struct Context {
  std::ostream& out;  ///< for results
  std::ostream& err;  ///< for progress and errors
  const Program& program;
  const Catalog& catalog;  ///< the program's definitions, then its built-in workloads

  /// Prints a line of progress.
  void note(const std::string& line) const { err << line + "\n"; }
};

/// Its constructor takes a `CommandLine`, and binds its members to options there.
class Command {
 public:
  Command() = default;
  virtual ~Command() = default;
  Command(const Command&) = delete;
  Command& operator=(const Command&) = delete;

  /// Returns the exit status.
  [[nodiscard]] virtual int run(const Context& context) const = 0;
};

struct CommandEntry {
  const char* name;
  const char* summary;  ///< null for a command that the help leaves out
  /// Null for a command that only groups subcommands.
  std::unique_ptr<Command> (*make)(CommandLine& line);
  const CommandEntry* parent = nullptr;
};

template <class Type>
std::unique_ptr<Command> make_command(CommandLine& line) {
  return std::make_unique<Type>(line);
}

extern const CommandEntry list_command, verify_command, bench_command, run_command, sweep_command,
    compare_command, gate_command, gate_worker_command, report_command, profile_command, trace_command,
    graph_command, explain_command, record_command;

}  // namespace lockstep::cli
