// A `Definition` as a workload.
#pragma once

#include <lockstep/core/workload.hpp>
#include <lockstep/io/case_file.hpp>
#include <lockstep/solver/custom/definition.hpp>

namespace lockstep::custom {

/// Throws `InputError` if the definition itself breaks a rule.
void check_definition(const Definition& definition);
/// The case with every default.
std::string default_case(const Definition& definition);
/// The parameters' values. Throws `InputError` for the first rule that the case breaks.
std::map<std::string, double> read_values(const Definition& definition, const CaseFile& file);
/// Calls `definition.build`, and checks what it returns.
Solver build(const Definition& definition, const Settings& settings);
/// Waits, and returns a field for each array of the state.
Fields read_state(const Solver& solver, Strategy& strategy);

std::unique_ptr<Workload> make_workload(const Definition& definition, const CaseFile& file);

}  // namespace lockstep::custom
