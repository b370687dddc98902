#pragma once

#include <lockstep/core/ranks/ranks.hpp>
#include <lockstep/core/workload.hpp>
#include <lockstep/io/case_file.hpp>

namespace lockstep::jacobi {

/// Checks the case, and throws `InputError` for the first rule that it breaks.
std::unique_ptr<Workload> make_workload(const CaseFile& file);
/// The same, for this rank's share. Its runs are collective, and their states are shares too.
std::unique_ptr<Workload> make_share(const CaseFile& file, const Ranks& ranks);

}  // namespace lockstep::jacobi
