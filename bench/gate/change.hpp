#pragma once

#include <string>
#include <vector>

namespace lockstep {

/// How one row differs between two builds.
struct Change {
  std::string name;  ///< of the row
  std::string group;
  std::string strategy;
  std::string verdict;  ///< faster, slower, same, inconclusive, new or missing
  /// Seconds, or across GPUs ratios to `stream`; 0 on a side that has no row.
  double before = 0, after = 0;
  /// The 95% interval of `after / before`. `high` is 0 where there is none.
  double low = 0, high = 0;
  std::vector<std::string> faults{};  ///< why the gate fails
  std::vector<std::string> notes{};
};

/// What `gate` adds to the results of head.
struct GateRecord {
  std::string base_commit;
  std::string summary;
  double threshold = 0;
  std::vector<Change> changes;
};

}  // namespace lockstep
