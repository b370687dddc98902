// Whether a stored run is unusable for a case, a checkpoint to continue from, or its finished result.
#pragma once

#include <filesystem>

#include <lockstep/core/workload.hpp>

namespace lockstep {

/// Throws `InputError`, with the reason, unless the case can continue the run in `path`.
void check_resumable(const Workload& workload, const std::filesystem::path& path);

/// Whether `path` holds the whole of this very case, run without failure.
bool is_finished(const Workload& workload, const std::filesystem::path& path);

}  // namespace lockstep
