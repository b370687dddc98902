// The audit that reads the kernels, and the trials that confirm what it finds.
#pragma once

#include <lockstep/ptx/hazards.hpp>
#include <lockstep/verify/audit/stepper.hpp>
#include <lockstep/verify/code_reading.hpp>

namespace lockstep::audit {

struct CodeReport {
  std::vector<Finding> findings{};
  Finding coverage{};                     ///< which kernels were read, and which were not
  std::set<std::int64_t> racing_steps{};  ///< from 0, in which a trial may confirm a race of two operations
  bool needs_trials = true;               ///< the code has not shown that no order of the operations matters
  bool knows_accesses = false;            ///< of every operation
  std::string missing_state{};            ///< the arrays that may carry over outside the state, if any

  /// For the trials of races, which go on through those steps, but not beyond `most_steps`.
  [[nodiscard]] Subject for_trials(Subject subject, std::int64_t most_steps) const;
};

/// `subject.steps` is how long a trial may go on.
CodeReport code(const Subject& subject);

/// Whether the order of the blocks of a kernel with this name changes what it leaves in memory.
bool confirms_race_of_blocks(const Subject& subject, const std::string& name);

/// For two operations of a recording that are certain to write the same bytes: whether they write other
/// values.
bool writes_differ(const Subject& subject, const ptx::Hazard& race);

}  // namespace lockstep::audit
