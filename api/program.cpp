// `run_main` of lockstep::lockstep.
#include <lockstep/api/program.hpp>
#include <lockstep/cli/built_in/program.hpp>
#include <lockstep/core/support/build_info.hpp>

namespace lockstep {

int run_main(int argc, char** argv, const std::vector<Definition>& definitions) {
  cli::Program program = cli::full_program(definitions);
  program.commit = program_commit();
  return cli::run_process(argc, argv, program);
}

}  // namespace lockstep
