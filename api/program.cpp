// `run_main` of lockstep::lockstep.
#include <lockstep/api/program.hpp>
#include <lockstep/cli/built_in/program.hpp>

namespace lockstep {

int run_main(int argc, char** argv, const std::vector<Definition>& definitions) {
  return cli::run_process(argc, argv, cli::full_program(definitions));
}

}  // namespace lockstep
