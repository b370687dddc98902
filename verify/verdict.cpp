#include <algorithm>
#include <deque>
#include <mutex>

#include <lockstep/verify/verdict.hpp>

namespace lockstep {
namespace {

struct VerdictEntry {
  Verdict verdict;
  std::string word;
  CheckStatus status = CheckStatus::failed;
};

std::mutex verdicts_mutex;

std::deque<VerdictEntry>& verdicts() {
  static std::deque<VerdictEntry> table{
      {Verdict::reference, "reference", CheckStatus::passed},
      {Verdict::identical, "identical", CheckStatus::passed},
      {Verdict::within_tolerance, "within tolerance", CheckStatus::passed},
      {Verdict::passed, "passed", CheckStatus::passed},
      {Verdict::recorded, "recorded", CheckStatus::passed},
      {Verdict::warning, "warning", CheckStatus::passed},
      {Verdict::suggestion, "suggestion", CheckStatus::passed},
      {Verdict::skipped, "skipped", CheckStatus::skipped},
      {Verdict::not_compared, "not compared", CheckStatus::skipped},
      {Verdict::not_portable, "not portable", CheckStatus::skipped},
      {Verdict::not_recorded, "not recorded", CheckStatus::skipped},
      {Verdict::differs, "DIFFERS"},
      {Verdict::failed, "FAILED"},
      {Verdict::not_finite, "NOT FINITE"},
      {Verdict::no_change, "NO CHANGE"},
      {Verdict::not_deterministic, "NOT DETERMINISTIC"},
      {Verdict::timed_run_failed, "TIMED RUN FAILED"},
      {Verdict::ended_early, "ENDED EARLY"},
      {Verdict::varies, "VARIES"},
      {Verdict::not_repeatable, "NOT REPEATABLE"},
      {Verdict::not_captured, "NOT CAPTURED"},
      {Verdict::escapes, "ESCAPES"},
      {Verdict::waits, "WAITS"},
      {Verdict::host_memory_reused, "HOST MEMORY REUSED"},
      {Verdict::race, "RACE"},
      {Verdict::undeclared_read, "UNDECLARED READ"},
      {Verdict::unwritten_read, "UNWRITTEN READ"},
      {Verdict::stray_write, "STRAY WRITE"},
      {Verdict::wrong_footprint, "WRONG FOOTPRINT"},
      {Verdict::same, "same", CheckStatus::passed},
      {Verdict::faster, "faster", CheckStatus::passed},
      {Verdict::slower, "slower"},
      {Verdict::inconclusive, "inconclusive", CheckStatus::skipped},
      {Verdict::added, "new", CheckStatus::passed},
      {Verdict::missing, "missing"},
  };
  return table;
}

const VerdictEntry& entry_of(Verdict verdict) {
  const std::lock_guard lock(verdicts_mutex);
  return *std::ranges::find(verdicts(), verdict, &VerdictEntry::verdict);
}

}  // namespace

const std::string& word_of(Verdict verdict) { return entry_of(verdict).word; }

CheckStatus status_of(Verdict verdict) { return entry_of(verdict).status; }

Verdict verdict_named(const std::string& word) {
  const std::lock_guard lock(verdicts_mutex);
  std::deque<VerdictEntry>& table = verdicts();
  if (const auto known = std::ranges::find(table, word, &VerdictEntry::word); known != table.end())
    return known->verdict;
  return table.emplace_back(VerdictEntry{static_cast<Verdict>(table.size()), word}).verdict;
}

}  // namespace lockstep
