// The side of the gate that runs inside each of the two programs.
#pragma once

#include <lockstep/bench/gate/job.hpp>
#include <lockstep/verify/suite.hpp>

namespace lockstep {

/// What a program makes of a job.
struct LoadedJob {
  Registry registry;
  std::vector<NamedCase> cases;
  RecordedHashes hashes;
  std::string commit;  ///< of a user's program; empty for Lockstep itself
};

/// Answers the gate on the socket that it passed, until it hangs up. An exception goes to the gate, with the
/// exit status and the message that `describe` gives it.
void serve_gate(const std::function<LoadedJob(const GateJob&)>& load,
                const std::function<std::pair<int, std::string>(const std::exception_ptr&)>& describe);

}  // namespace lockstep
