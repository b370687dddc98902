// The parts of the report that compare commits.
#pragma once

#include <lockstep/bench/report/chart.hpp>
#include <lockstep/bench/timing/results.hpp>

namespace lockstep {

/// Head's time over base's for each row, with its interval, between the two thresholds.
std::string draw_changes(const GateRecord& record);

/// The results of three or more commits on one machine.
struct History {
  std::string machine;
  std::vector<std::array<std::string, 2>>
      commits;                ///< each with the date of its first result, the oldest first
  std::vector<Chart> charts;  ///< for each case, time against the commit's number
};

/// Finds the histories in `files`, and removes the files of all but the newest commit of each.
std::vector<History> take_histories(std::vector<Results>& files);

}  // namespace lockstep
