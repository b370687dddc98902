// Every word that a check can end in.
#pragma once

#include <string>

namespace lockstep {

// Its name in the code, its word, and the status of a check that ends in it.
// clang-format off
#define LOCKSTEP_VERDICTS(VERDICT) \
  VERDICT(reference, "reference", passed) \
  VERDICT(identical, "identical", passed) \
  VERDICT(within_tolerance, "within tolerance", passed) \
  VERDICT(passed, "passed", passed) \
  VERDICT(recorded, "recorded", passed) \
  VERDICT(warning, "warning", passed) \
  VERDICT(suggestion, "suggestion", passed) /* only in stored files */ \
  VERDICT(skipped, "skipped", skipped) \
  VERDICT(not_compared, "not compared", skipped) \
  VERDICT(not_portable, "not portable", skipped) \
  VERDICT(not_recorded, "not recorded", skipped) \
  VERDICT(differs, "DIFFERS", failed) \
  VERDICT(failed, "FAILED", failed) \
  VERDICT(not_finite, "NOT FINITE", failed) \
  VERDICT(no_change, "NO CHANGE", failed) \
  VERDICT(nothing_compared, "NOT COMPARED", failed) \
  VERDICT(not_deterministic, "NOT DETERMINISTIC", failed) \
  VERDICT(timed_run_failed, "TIMED RUN FAILED", failed) \
  VERDICT(ended_early, "ENDED EARLY", failed) \
  VERDICT(varies, "VARIES", failed) \
  VERDICT(not_repeatable, "NOT REPEATABLE", failed) \
  VERDICT(not_captured, "NOT CAPTURED", failed) \
  VERDICT(not_replayed, "NOT REPLAYED", failed) \
  VERDICT(escapes, "ESCAPES", failed) \
  VERDICT(waits, "WAITS", failed) \
  VERDICT(host_memory_reused, "HOST MEMORY REUSED", failed) \
  VERDICT(race, "RACE", failed) \
  VERDICT(undeclared_read, "UNDECLARED READ", failed) \
  VERDICT(unwritten_read, "UNWRITTEN READ", failed) \
  VERDICT(stray_write, "STRAY WRITE", failed) \
  VERDICT(out_of_bounds, "OUT OF BOUNDS", failed) \
  VERDICT(wrong_footprint, "WRONG FOOTPRINT", failed) \
  VERDICT(same, "same", passed) \
  VERDICT(faster, "faster", passed) \
  VERDICT(slower, "slower", failed) \
  VERDICT(inconclusive, "inconclusive", skipped) \
  VERDICT(added, "new", passed) \
  VERDICT(missing, "missing", failed)
// clang-format on

#define LOCKSTEP_VERDICT_NAME(name, word, status) name,
enum class Verdict { LOCKSTEP_VERDICTS(LOCKSTEP_VERDICT_NAME) };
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
