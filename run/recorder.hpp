// Runs any workload into a run file, with checkpoints, snapshots and progress.
#pragma once

#include <lockstep/core/workload.hpp>
#include <lockstep/io/run_file.hpp>

namespace lockstep {

struct RunRequest {
  std::filesystem::path out;
  IfExists if_exists = IfExists::refuse;
  std::string strategy{};  ///< its name, and the processor's, for the file's attributes
  std::string device{};
  /// Called now and then with the fraction of the run that is done, and the steps. If it returns false, the
  /// run saves a checkpoint and throws `Interrupted`.
  std::function<bool(double fraction, std::int64_t steps)> progress = [](double, std::int64_t) {
    return true;
  };
  /// Receives notes for the user while the run is in progress.
  std::function<void(const std::string&)> note = [](const std::string&) {};
};

/// The run file of a case, which may be none of the case's own inputs.
OutputFile run_output(const Workload& workload, const std::filesystem::path& path, IfExists if_exists);

/// Runs the whole case, and returns a line that sums up the result. A state that stops being finite ends it:
/// the file is kept up to the step before, and `CheckError` names that step.
std::string record_run(const Workload& workload, Strategy& strategy, const RunRequest& request);

/// The capability of a workload that represents several ranks, each of which records its own share.
struct RecordsOnRanks {
  virtual ~RecordsOnRanks() = default;
  virtual std::string record_on_ranks(Strategy& strategy, const RunRequest& request) const = 0;
};

}  // namespace lockstep
