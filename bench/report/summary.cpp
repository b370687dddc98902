#include <algorithm>
#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <lockstep/bench/report/summary.hpp>
#include <lockstep/bench/report/table.hpp>
#include <lockstep/bench/timing/grouped_rows.hpp>
#include <lockstep/core/support/text.hpp>
#include <lockstep/verify/verify.hpp>

namespace lockstep {
namespace {

/// A timed run can fail after the short one has passed.
const Check& latest_check(const Results& results, const std::string& group, const Check& first) {
  const auto later = std::find_if(results.checks.begin(), results.checks.end(), [&](const Check& other) {
    return other.status == Check::Status::failed && other.subject == group && other.name == first.name;
  });
  return later == results.checks.end() ? first : *later;
}

std::vector<std::string> cells_of(const Row& row, const std::string& verdict, const Row& baseline) {
  std::vector<std::string> cells{
      row.strategy,
      verdict,
      figure(1e6 * row.time.median),
      row.time.count > 1 ? fmt::format("+-{:.1f}%", 100 * row.time.half_width()) : "one run",
      figure(baseline.time.median / row.time.median) + "x",
      figure(1e6 * row.submit_seconds),
      figure(row.launches),
      with_commas(row.steps)};
  if (row.floor)
    cells.push_back(
        fmt::format("{:3.0f}% of {}", 100 * row.floor->seconds / row.time.median, row.floor->bound_by));
  return cells;
}

std::string notes_on(const std::vector<const Row*>& rows) {
  std::set<std::string> flags;
  std::vector<std::string> in_calls;
  for (const Row* row : rows) {
    flags.insert(row->flags.begin(), row->flags.end());
    if (row->call_seconds > 0)
      in_calls.push_back(fmt::format("{} {} us", row->strategy, figure(1e6 * row->call_seconds)));
  }
  std::string text;
  if (!in_calls.empty())
    text = fmt::format("Time inside calls, summed over threads: {}.\n", fmt::join(in_calls, ", "));
  for (const std::string& flag : flags) text += fmt::format("These times may be disturbed: {}.\n", flag);
  return text;
}

struct Listed {
  std::string reason, names;
  std::size_t count;  ///< of the names
};

/// Groups names by the text that they share, without repeats. Both keep their order of first appearance.
class NamesByReason {
 public:
  void add(const std::string& reason, const std::string& name) {
    auto group =
        std::find_if(groups_.begin(), groups_.end(), [&](const auto& one) { return one.first == reason; });
    if (group == groups_.end()) group = groups_.insert(group, {reason, {}});
    if (std::find(group->second.begin(), group->second.end(), name) == group->second.end())
      group->second.push_back(name);
  }

  /// Each reason with its names. More than `most` names become a count of `plural`.
  [[nodiscard]] std::vector<Listed> listed(std::size_t most, const char* plural) const {
    std::vector<Listed> all;
    for (const auto& [reason, names] : groups_) {
      all.push_back({reason,
                     names.size() > most ? fmt::format("{} {}", names.size(), plural)
                                         : fmt::format("{}", fmt::join(names, ", ")),
                     names.size()});
    }
    return all;
  }

 private:
  std::vector<std::pair<std::string, std::vector<std::string>>> groups_;
};

/// The three reasons that cover the most names. A missing GPU is therefore always among them.
std::string in_one_line(std::vector<Listed> skips) {
  constexpr std::size_t most_reasons = 3;
  std::stable_sort(skips.begin(), skips.end(),
                   [](const Listed& a, const Listed& b) { return a.count > b.count; });
  std::vector<std::string> clauses;
  for (const Listed& one : skips) {
    if (clauses.size() < most_reasons) clauses.push_back(fmt::format("{} ({})", one.names, one.reason));
  }
  if (skips.size() > most_reasons) clauses.emplace_back("and more, which verify lists");
  return skips.empty() ? "" : fmt::format("Skipped {}.\n", fmt::join(clauses, "; "));
}

std::string format_skips(const std::vector<Check>& checks, SkipDetail detail) {
  const bool brief = detail == SkipDetail::brief;
  NamesByReason skipped;
  NamesByReason unverified;  // cases whose reference ran alone
  for (const Check& check : checks) {
    if (check.status != Check::Status::skipped) continue;
    if (check.kind == Check::Kind::strategy && !check.state_hash.empty()) {
      unverified.add(
          fmt::format("{} was {} but not verified, as {}", check.name, brief ? "timed" : "run", check.detail),
          check.subject);
    } else {
      skipped.add(check.detail, check.name);
    }
  }
  const std::size_t most = brief ? 4 : checks.size();
  std::string text;
  if (brief) {
    text = in_one_line(skipped.listed(most, "strategies"));
  } else {
    for (const Listed& one : skipped.listed(most, "strategies"))
      text += fmt::format("Skipped {}: {}.\n", one.names, one.reason);
  }
  for (const Listed& one : unverified.listed(most, "cases"))
    text += fmt::format("{} ({}).\n", one.reason, one.names);
  return text;
}

}  // namespace

std::string format_group(const Results& results, const std::string& group, const std::string& size,
                         const std::vector<Check>& checks) {
  const GroupedRows rows(results);
  const std::vector<const Row*> ranked = rows.ranked(group);
  const Row* baseline = rows.baseline(group);
  Table table{{"Strategy", "Bit check", "us/step", "95% CI",
               baseline != nullptr ? "Speed-up vs " + baseline->strategy : "Speed-up", "Host us/step",
               "Launches/step", "Steps timed"}};
  for (const Row* row : ranked) {
    const auto check = std::find_if(checks.begin(), checks.end(),
                                    [&](const Check& one) { return one.name == row->strategy; });
    table.push_back(cells_of(*row, check != checks.end() ? word_of(check->verdict) : "", *baseline));
    if (table.back().size() > table[0].size()) table[0].emplace_back("Share of ceiling");
  }
  for (const Check& first : checks) {
    const Check& check = latest_check(results, group, first);
    if (check.status == Check::Status::failed && rows.find(group, check.name) == nullptr)
      table.push_back({check.name, word_of(check.verdict)});
  }
  std::string notes = notes_on(ranked);
  if (!checks.empty() && checks[0].status == Check::Status::passed &&
      checks[0].state_hash == hash_within_tolerance)
    notes += fmt::format("The reference, {}, took {}.\n", checks[0].name, checks[0].detail);
  return fmt::format("{} ({}): {}\n{}{}\n", group, size, rows.verdict(group),
                     table.size() > 1 ? to_columns(table, {2, 3, 4, 5, 6, 7}) : "", notes);
}

std::string format_graph_costs(const std::vector<MeasuredGraph>& graphs) {
  if (graphs.empty()) return "";
  Table table{{"Graph", "Nodes", "Plain launches us", "Build us", "Instantiate us", "Update us", "Replay us",
               "Replays to break even"}};
  for (const auto& [form, nodes, costs] : graphs) {
    std::vector<std::string>& row = table.emplace_back(std::vector{form, std::to_string(nodes)});
    for (const double seconds : {costs.plain, costs.build, costs.instantiate, costs.update, costs.replay})
      row.push_back(fmt::format("{:.1f}", 1e6 * seconds));
    const auto replays = costs.break_even();
    row.push_back(replays ? std::to_string(*replays) : "never");
  }
  return to_columns(table, {1, 2, 3, 4, 5, 6, 7}) + "\n";
}

std::string format_checks(const std::vector<Check>& checks, SkipDetail detail) {
  std::map<Check::Status, int> counts;
  std::string failures;
  std::string warnings;
  std::vector<std::pair<std::string, NamesByReason>> failed;  // by case
  for (const Check& check : checks) {
    ++counts[check.status];
    if (check.verdict == Verdict::warning)
      warnings += fmt::format("Warning for {}: {}.\n", check.subject, check.detail);
    if (!check.remark.empty())
      warnings += fmt::format("For {}, {} {}.\n", check.subject, check.name, check.remark);
    if (check.status != Check::Status::failed) continue;
    if (failed.empty() || failed.back().first != check.subject)
      failed.emplace_back(check.subject, NamesByReason());
    failed.back().second.add(check.detail, check.name);
  }
  for (const auto& [subject, reasons] : failed) {
    for (const Listed& one : reasons.listed(checks.size(), ""))
      failures += fmt::format("FAILED {}, {}: {}\n", subject, one.names, one.reason);
  }
  return fmt::format("{}{}{}Checks: {} passed, {} failed, {} skipped\n", failures, warnings,
                     format_skips(checks, detail), counts[Check::Status::passed],
                     counts[Check::Status::failed], counts[Check::Status::skipped]);
}

}  // namespace lockstep
