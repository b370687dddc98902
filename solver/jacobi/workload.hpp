#pragma once

#include <lockstep/core/ranks/ranks.hpp>
#include <lockstep/core/workload.hpp>
#include <lockstep/io/case_file.hpp>

namespace lockstep::jacobi {

/// Checks the case, and throws `InputError` for the first rule that it breaks. With several ranks the
/// workload is this rank's share: its runs are collective, and their states are shares too.
std::unique_ptr<Workload> make_workload(const CaseFile& file, const Ranks& ranks);

}  // namespace lockstep::jacobi
