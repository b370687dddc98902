// Every word that a check can end in.
#pragma once

#include <string>

namespace lockstep {

enum class Verdict {
  // Passes.
  reference,
  identical,
  within_tolerance,
  passed,
  recorded,
  warning,
  suggestion,
  // Nothing was checked.
  skipped,
  not_compared,
  not_portable,
  not_recorded,
  // Faults in a result.
  differs,
  failed,
  not_finite,
  no_change,
  not_deterministic,
  timed_run_failed,
  ended_early,
  // Faults that a recording of a user's launches shows.
  varies,
  not_repeatable,
  not_captured,
  escapes,
  waits,
  host_memory_reused,
  // Faults that the audits provoke.
  race,
  undeclared_read,
  unwritten_read,
  stray_write,
  wrong_footprint,
  // How a row differs between two builds.
  same,
  faster,
  slower,
  inconclusive,
  added,
  missing,
};

enum class CheckStatus { passed, failed, skipped };

/// The word that tables and files show: "identical", "NOT FINITE".
const std::string& word_of(Verdict verdict);
/// The inverse. A program may report a word of its own through `lockstep_fail`, and a file may hold one. Such
/// a word gets a value beyond the named ones, and counts as a failure.
Verdict verdict_named(const std::string& word);
CheckStatus status_of(Verdict verdict);

/// What an audit has to say.
struct Finding {
  enum class Harm {
    none,          ///< every strategy that takes the case is right
    if_reordered,  ///< only the strategies that run each operation in turn, as it is, are right
    always,
  };
  Harm harm = Harm::always;
  Verdict verdict = Verdict::failed;
  std::string detail;  ///< with the likely cause and the remedy
};

}  // namespace lockstep
