// The program `lockstep`: the harness with the built-in workloads and their own commands.
#pragma once

#include <lockstep/cli/command.hpp>

namespace lockstep::cli {

Program full_program(std::vector<Definition> definitions = {});
/// See `Program::recorder`.
std::string_view recorder_library();

extern const CommandEntry analyze_command, ringdown_command, tail_command, convergence_command,
    export_command;

}  // namespace lockstep::cli
