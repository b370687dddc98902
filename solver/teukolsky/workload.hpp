#pragma once

#include <lockstep/core/workload.hpp>
#include <lockstep/io/case_file.hpp>

namespace lockstep::teukolsky {

/// Checks the case, and throws `InputError` for the first rule that it breaks.
std::unique_ptr<Workload> make_workload(const CaseFile& file);

}  // namespace lockstep::teukolsky
