// A `Definition` as a workload.
#pragma once

#include <lockstep/adopt/definition.hpp>
#include <lockstep/io/catalog.hpp>

namespace lockstep::adopt {

/// Throws `InputError` if the definition itself breaks a rule.
void check_definition(const Definition& definition);
/// The case with every default.
std::string default_case(const Definition& definition);
/// The parameters' values, for the device. Throws `InputError` for the first rule that the case breaks.
Settings read_settings(const Definition& definition, const CaseFile& file);
/// Throws `InputError` unless the solver's state, stop condition and step number can be used at `place`.
void check_state(const Definition& definition, const Solver& solver, Place place);
/// The memory of an adopted program that has been set up, as a solver without a step. It checks the state.
Solver solver_of(const Definition& definition, const Adopted& program);
/// Calls `definition.build`, checks what it returns, and adds the count of its steps if it wants one.
/// `times` says at which t Odeint is to record, and gets what it has done.
Solver build(const Definition& definition, const Settings& settings, OdeintTimes* times = nullptr);

/// Whose floating-point flags a program's kernels were compiled with. Only Lockstep's make CPU and GPU agree.
enum class FloatFlags { lockstep, user };

/// `others` with the definitions put first. If there are any, they become the only cases that are listed.
Catalog with_definitions(Catalog others, const std::vector<Definition>& definitions, FloatFlags flags);

}  // namespace lockstep::adopt
