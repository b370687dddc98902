// The gate's turns are a few milliseconds from the start of a case. This covers the rest of it.
#pragma once

#include <lockstep/bench/gate/live_pair.hpp>

namespace lockstep {

struct WholeRuns {
  std::map<std::string, std::string> differences;  ///< beyond a tolerance, by row
  std::string coverage;                            ///< a sentence
};

/// Takes each case to its end in both programs, under its fastest row and under a user's own loop, whose
/// `evidence` is that of short turns. The row takes the last states if they differ. If head's whole run seems
/// slower than its first steps have shown, the row is decided again, by turns that are whole runs. A built-in
/// case is taken only if it is short. `verified` are the programs' replies to the request to verify.
WholeRuns take_whole_runs(const GateRequest& request, const std::array<Message, 2>& verified, double seconds,
                          LivePair& pair, std::vector<RowEvidence>& evidence);

}  // namespace lockstep
