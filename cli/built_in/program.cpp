#include <lockstep/adopt/recorded/workload.hpp>
#include <lockstep/cli/built_in/program.hpp>
#include <lockstep/solver/built_in.hpp>

namespace lockstep::cli {

Program full_program(std::vector<Definition> definitions) {
  Program program{
      std::move(definitions),
      adopt::FloatFlags::lockstep,
      built_in_catalog(),
      {&analyze_command, &ringdown_command, &tail_command, &convergence_command, &export_command}};
  program.built_in.workloads.push_back(record::recording_kind());
  program.recorder = recorder_library();
  return program;
}

}  // namespace lockstep::cli
