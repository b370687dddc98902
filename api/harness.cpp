// For lockstep::harness, which has no built-in workload.
#include <lockstep/api/program_of.hpp>
#include <lockstep/core/support/build_info.hpp>

namespace lockstep {

cli::Program program_of(const std::vector<Definition>& definitions) {
  return {.definitions = definitions, .float_flags = adopt::FloatFlags::user, .commit = program_commit()};
}

}  // namespace lockstep
