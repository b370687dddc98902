#include <lockstep/cli/built_in/program.hpp>
#include <lockstep/solver/built_in.hpp>

namespace lockstep::cli {

Program full_program(std::vector<Definition> definitions) {
  return {std::move(definitions),
          adopt::FloatFlags::lockstep,
          built_in_catalog(),
          {&analyze_command, &ringdown_command, &tail_command, &convergence_command, &export_command}};
}

}  // namespace lockstep::cli
