// Compares two programs that are alive at once and take turns. docs/design.md has the method.
#pragma once

#include <algorithm>
#include <array>

#include <lockstep/bench/gate/compare.hpp>
#include <lockstep/bench/gate/job.hpp>

namespace lockstep {

enum Role : std::size_t { base_role, head_role };

struct GateRequest {
  std::array<std::string, 2> programs;  ///< by role
  GateJob job{};
  GateOptions options{};
  std::vector<std::string> caches{"warm"};
  std::string rows_file{};          ///< names the only rows to compare, if it is given
  std::optional<double> seconds{};  ///< for each case, after which the open rows stay inconclusive
  double timeout = 0;               ///< the longest that a program may take to answer
  std::function<void(const std::string&)> note{};
  std::array<std::string, 2> folders{".", "."};  ///< in which the programs start
  std::function<void()> throw_if_interrupted = [] {};
  std::string interpreter{};  ///< of the gate itself, if it is a script
  /// If the programs are recordings, the words that start what replays them. Only their times are compared.
  std::vector<std::string> replayer{};
};

struct GateOutcome {
  std::string base_commit;
  Results head;  ///< with the rows that were timed
  std::vector<Change> changes;
  std::string method;  ///< a sentence on how they were compared
};

/// Throws `CheckError` if head crashes or hangs, and `EnvironmentError` if base does or no row can be
/// compared. No process outlives it.
GateOutcome run_gate(const GateRequest& request);

}  // namespace lockstep
