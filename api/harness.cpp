// `run_main` of lockstep::harness, which has no built-in workload.
#include <lockstep/api/program.hpp>
#include <lockstep/cli/cli.hpp>
#include <lockstep/core/support/build_info.hpp>

namespace lockstep {

int run_main(int argc, char** argv, const std::vector<Definition>& definitions) {
  return cli::run_process(
      argc, argv,
      {.definitions = definitions, .float_flags = adopt::FloatFlags::user, .commit = program_commit()});
}

}  // namespace lockstep
