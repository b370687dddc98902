// For lockstep::lockstep.
#include <lockstep/api/program_of.hpp>
#include <lockstep/cli/built_in/program.hpp>
#include <lockstep/core/support/build_info.hpp>

namespace lockstep {

cli::Program program_of(const std::vector<Definition>& definitions) {
  cli::Program program = cli::full_program(definitions);
  program.commit = program_commit();
  return program;
}

}  // namespace lockstep
