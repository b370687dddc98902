#include <algorithm>
#include <deque>
#include <mutex>

#include <lockstep/verify/verdict.hpp>

namespace lockstep {
namespace {

struct VerdictEntry {
  std::string word;
  CheckStatus status = CheckStatus::failed;
};

std::mutex verdicts_mutex;

/// By value.
std::deque<VerdictEntry>& verdicts() {
#define LOCKSTEP_VERDICT_ENTRY(name, word, status) {word, CheckStatus::status},
  static std::deque<VerdictEntry> table{LOCKSTEP_VERDICTS(LOCKSTEP_VERDICT_ENTRY)};
  return table;
}

const VerdictEntry& entry_of(Verdict verdict) {
  const std::lock_guard lock(verdicts_mutex);
  return verdicts().at(static_cast<std::size_t>(verdict));
}

}  // namespace

const std::string& word_of(Verdict verdict) { return entry_of(verdict).word; }

CheckStatus status_of(Verdict verdict) { return entry_of(verdict).status; }

Verdict verdict_named(const std::string& word) {
  const std::lock_guard lock(verdicts_mutex);
  std::deque<VerdictEntry>& table = verdicts();
  const auto index = std::ranges::find(table, word, &VerdictEntry::word) - table.begin();
  if (index == std::ssize(table)) table.push_back({word});
  return static_cast<Verdict>(index);
}

}  // namespace lockstep
