// What a stored run is worth to a case: nothing, a checkpoint to continue from, or the finished result.
#pragma once

#include <filesystem>

#include <lockstep/core/error.hpp>
#include <lockstep/io/run_layout.hpp>
#include <lockstep/run/early_state.hpp>
#include <lockstep/verify/reference.hpp>

namespace lockstep {

/// The file is damaged, or is of another case or solver. It has not been changed.
class CannotResume : public InputError {
 public:
  using InputError::InputError;
};

/// The root attribute that holds `Workload::identity`.
inline constexpr const char* identity_attribute = "solver_hash";

/// Throws `InputError`, with the reason, unless the case can continue the run in `path`. It runs nothing.
void check_resumable(const Workload& workload, const std::filesystem::path& path);

/// Whether `path` holds the whole of this very case and solver, run without failure and undamaged. These two
/// throw `Unreadable` if there is no telling now.
bool is_finished(const Registry& registry, const Workload& workload, const std::filesystem::path& path);
/// Whether `path` holds a run that failed.
bool has_failed(const std::filesystem::path& path);

struct ResumedRun {
  std::unique_ptr<Run> run;
  std::optional<EarlyState> early{};
};

/// Starts a run and takes it to the step that `path` holds. It is collective, and throws `CannotResume`.
/// Between batches of any steps that it must compute it calls `between_batches`, which may throw.
ResumedRun resume_run(const Workload& workload, Strategy& strategy, const std::filesystem::path& path,
                      const std::function<void(const std::string&)>& note,
                      const std::function<void(Run&)>& between_batches);

}  // namespace lockstep
