#include <lockstep/api/adopt.hpp>
#include <lockstep/api/program_of.hpp>
#include <lockstep/core/support/build_info.hpp>

namespace lockstep {

/// For a program that is built without CMake.
[[gnu::weak]] const char* program_commit() { return "unknown"; }

int run_main(int argc, char** argv, const std::vector<Definition>& definitions) {
  return cli::run_process(argc, argv, program_of(definitions));
}

int run_main(int argc, char** argv, Adopted adopted) {
  return run_main(argc, argv, std::vector<Definition>{definition_of(std::move(adopted))});
}

}  // namespace lockstep
