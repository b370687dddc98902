// Runs a whole case into a run file.
#pragma once

#include <lockstep/core/workload.hpp>
#include <lockstep/solver/teukolsky/physics/problem.hpp>

namespace lockstep::teukolsky {

/// Throws `InputError` unless `file` is a run of the same case that has not passed the case's last step.
void check_resumable(const Problem& problem, const std::filesystem::path& file);
/// Whether `file` is a run of exactly this case, which ran to its end.
bool is_finished(const Problem& problem, const std::filesystem::path& file);

/// Returns a line that sums up the run. A state that stops being finite ends it: the file is kept, and
/// `CheckError` is thrown.
std::string record_run(const std::shared_ptr<const Problem>& problem, Strategy& strategy,
                       const RunRequest& request);

}  // namespace lockstep::teukolsky
