// What the gate makes of the whole runs of two recordings. It needs no GPU.
#pragma once

#include <lockstep/bench/gate/compare.hpp>
#include <lockstep/capture/record/recorded_run.hpp>

namespace lockstep {

struct RecordedPair {
  std::string name;
  const record::RecordedRun& base;
  const record::RecordedRun& head;
  bool has_tolerance = false;
  double gpu_seconds = 0;  ///< of base's step without the host, if that is known
};

/// Why a step of one is not a step of the other, if it is not.
std::optional<std::string> why_steps_differ(const RecordedPair& pair);

/// A row each for the results, the launches, the kernels, the waits, the copied bytes, the GPU's time, and
/// the programs' own time.
std::vector<Change> compare_recorded_runs(const RecordedPair& pair, const GateOptions& options);

/// A row that is inconclusive, unless the options allow what is "incomplete".
Change unjudged(const std::string& group, const std::string& row, const std::string& reason,
                const GateOptions& options);

}  // namespace lockstep
