// The audit that reads the kernels, and the trial that confirms what it finds within one.
#pragma once

#include <lockstep/verify/audit/stepper.hpp>
#include <lockstep/verify/code_reading.hpp>

namespace lockstep::audit {

struct CodeReport {
  std::vector<Finding> findings{};
  Finding coverage{};           ///< which kernels were read, and which were not
  bool has_races = false;       ///< between operations, which a trial may confirm
  bool needs_trials = true;     ///< the code has not shown that no order of the operations matters
  bool knows_accesses = false;  ///< of every operation
  std::string missing_state{};  ///< the arrays that may carry over outside the state, if any
};

/// `subject.steps` is how long a trial may go on.
CodeReport code(const Subject& subject);

/// Whether one block of a kernel with this name computes something else once it sees what another has
/// written.
bool confirms_race_of_blocks(const Subject& subject, const std::string& name);

}  // namespace lockstep::audit
