#pragma once

#include <string>
#include <vector>

#include <lockstep/verify/verdict.hpp>

namespace lockstep {

/// How one row differs between two builds.
struct Change {
  std::string name;  ///< of the row
  std::string group;
  std::string strategy;
  Verdict verdict;  ///< of its time, or of a check of head that has failed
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
