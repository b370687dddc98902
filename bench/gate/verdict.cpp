#include <map>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <lockstep/bench/gate/verdict.hpp>
#include <lockstep/core/support/text.hpp>

namespace lockstep {
namespace {

Table table_of(const std::vector<Change>& changes, bool across_gpus) {
  const char* unit = across_gpus ? "/stream" : " us";
  Table rows{{"Case", "Strategy", fmt::format("Old{}", unit), fmt::format("New{}", unit), "Ratio", "95% from",
              "to", "Verdict", "Gate", "Notes"}};
  for (const Change& change : changes) {
    const auto level = [&](double value) {
      return value == 0 ? "" : fmt::format("{:.5g}", across_gpus ? value : 1e6 * value);
    };
    const auto ratio = [](double value) { return value > 0 ? fmt::format("{:.3f}", value) : ""; };
    rows.push_back({change.group, change.strategy, level(change.before), level(change.after),
                    ratio(change.before > 0 ? change.after / change.before : 0), ratio(change.low),
                    ratio(change.high), word_of(change.verdict), change.faults.empty() ? "" : "FAILED",
                    fmt::format("{}", fmt::join(change.notes, "; "))});
  }
  return rows;
}

Check check_of(const Change& change) {
  const auto status = !change.faults.empty()                    ? Check::Status::failed
                      : change.verdict == Verdict::inconclusive ? Check::Status::skipped
                                                                : Check::Status::passed;
  return {change.group,
          Check::Kind::regression,
          change.strategy,
          status,
          change.verdict,
          fmt::format("{}", fmt::join(change.faults.empty() ? change.notes : change.faults, "; "))};
}

}  // namespace

GateVerdict::GateVerdict(const std::vector<Change>& changes, const GateOptions& options,
                         std::string live_method)
    : table(table_of(changes, options.across_gpus)), method(std::move(live_method)) {
  std::map<std::string, int> counts;
  std::int64_t other_faults = 0;
  for (const Change& change : changes) {
    const Check& check = checks.emplace_back(check_of(change));
    ++counts[word_of(change.verdict)];
    if (change.verdict == Verdict::inconclusive) inconclusive.push_back(change.name);
    if (change.faults.empty()) continue;
    failures.push_back(fmt::format("{}, {}: {}", change.group, change.strategy, check.detail));
    const std::size_t faults_of_time = change.verdict == Verdict::slower ? 1 : 0;
    if (change.faults.size() > faults_of_time) ++other_faults;
  }
  std::vector<std::string> tallies;
  tallies.reserve(counts.size());
  for (const auto& [verdict, count] : counts) tallies.push_back(fmt::format("{} {}", count, verdict));
  const char* outcome = !passed()                                  ? "failed"
                        : !method.empty() && !inconclusive.empty() ? "is undecided"
                                                                   : "passed";
  summary = fmt::format("The gate {} at a threshold of {:g}%: {}.", outcome, 100 * options.threshold,
                        fmt::join(tallies, ", "));
  if (other_faults > 0)
    summary += fmt::format(" {} failed for a reason other than time.", counted(other_faults, "row"));
}

std::string GateVerdict::to_text() const {
  std::string text = to_columns(table, {2, 3, 4, 5, 6}) + "\n";
  for (const std::string& failure : failures) text += "FAILED " + failure + "\n";
  return text + (method.empty() ? "" : method + "\n") + summary + "\n";
}

std::string GateVerdict::to_markdown() const {
  std::string list = method.empty() ? "" : markdown_escaped(method) + "\n\n";
  for (const std::string& failure : failures) list += "- " + markdown_escaped(failure) + "\n";
  return fmt::format("**{}**\n\n{}\n{}", summary, list, lockstep::to_markdown(table));
}

}  // namespace lockstep
