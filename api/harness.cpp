// `run_main` of lockstep::harness, which has no built-in workload.
#include <lockstep/api/program.hpp>
#include <lockstep/cli/cli.hpp>

namespace lockstep {

int run_main(int argc, char** argv, const std::vector<Definition>& definitions) {
  return cli::run_process(argc, argv, {definitions, custom::FloatFlags::user});
}

}  // namespace lockstep
