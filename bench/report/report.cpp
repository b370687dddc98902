#include <algorithm>
#include <set>

#include <fmt/format.h>

#include <lockstep/bench/report/changes.hpp>
#include <lockstep/bench/report/pictures.hpp>
#include <lockstep/bench/report/report.hpp>
#include <lockstep/core/support/text.hpp>

namespace lockstep {
namespace {

constexpr const char* head = R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<title>Lockstep report</title><style>
body { font: 15px/1.45 system-ui, sans-serif; color: #222; background: #fff; max-width: 900px; margin: 2em auto; padding: 0 1em }
table { border-collapse: collapse; margin: 1em 0; display: block; overflow-x: auto }
th, td { padding: .25em .8em .25em 0; text-align: left; border-bottom: 1px solid #ddd }
svg { max-width: 100%; height: auto; display: block; margin-top: 1.2em }
h2 { margin-top: 1.8em } summary { cursor: pointer; margin-top: 1em }
.passed, .failed { padding: .5em .8em; border-radius: 4px; font-weight: 600 }
.passed { background: #dff3e4 } .failed { background: #fbe0e0 }
</style></head><body><h1>Lockstep report</h1>
)";

std::string element(const char* tag, const std::string& text) {
  return fmt::format("<{0}>{1}</{0}>", tag, xml_escaped(text));
}

std::string list(const std::vector<std::string>& items) {
  std::string html;
  for (const std::string& item : items) html += element("li", item);
  return items.empty() ? "" : "<ul>" + html + "</ul>\n";
}

std::string table(const std::vector<std::vector<std::string>>& rows) {
  std::string html = "<table>";
  for (const auto& row : rows) {
    html += "<tr>";
    for (const std::string& cell : row) html += element(&row == rows.data() ? "th" : "td", cell);
    html += "</tr>\n";
  }
  return html + "</table>\n";
}

/// Files of one machine and commit become one, unless they time the same thing. Each gets the fact "title".
std::vector<Results> by_machine(const std::vector<Results>& files) {
  std::vector<Results> machines;
  std::vector<std::set<std::string>> row_names;  // of each of those
  for (const Results& file : files) {
    const auto same = std::find_if(machines.begin(), machines.end(), [&](const Results& one) {
      const std::set<std::string>& names = row_names[&one - machines.data()];
      return one.machine() == file.machine() && one.fact("commit") == file.fact("commit") &&
             std::none_of(file.rows.begin(), file.rows.end(),
                          [&](const Row& row) { return names.contains(row.name()); });
    });
    std::set<std::string>& names =
        same == machines.end() ? row_names.emplace_back() : row_names[same - machines.begin()];
    for (const Row& row : file.rows) names.insert(row.name());
    if (same == machines.end()) {
      const bool repeats = std::any_of(machines.begin(), machines.end(),
                                       [&](const Results& one) { return one.machine() == file.machine(); });
      machines.emplace_back(file).facts["title"] = file.machine() + (repeats ? " (" + file.origin + ")" : "");
      continue;
    }
    same->rows.insert(same->rows.end(), file.rows.begin(), file.rows.end());
    same->checks.insert(same->checks.end(), file.checks.begin(), file.checks.end());
  }
  return machines;
}

/// Its version, and its commit if the program has another.
std::string lockstep_of(const Results& results) {
  const std::string commit = results.fact("lockstep_commit");
  return results.fact("version") +
         (commit.empty() || commit == results.fact("commit") ? "" : " (" + commit + ")");
}

std::string comparisons(const std::vector<Results>& files) {
  std::string html;
  for (const Results& file : files) {
    if (!file.gate) continue;
    std::vector<std::string> faults;
    for (const Change& change : file.gate->changes) {
      for (const std::string& fault : change.faults) faults.push_back(change.name + ": " + fault);
    }
    html += element("p", fmt::format("Base {} against head {} on {}. {}", file.gate->base_commit,
                                     file.fact("commit"), file.machine(), file.gate->summary)) +
            list(faults) + draw_changes(*file.gate);
  }
  return html.empty() ? "" : element("h2", "Base against head") + html;
}

std::string over_commits(const std::vector<History>& histories) {
  std::string html;
  for (const History& history : histories) {
    std::vector<std::vector<std::string>> commits{{"Number", "Commit", "First measured"}};
    for (const auto& [commit, date] : history.commits)
      commits.push_back({std::to_string(commits.size()), commit, date});
    html += table(commits);
    for (const Chart& chart : history.charts) html += chart.to_svg();
  }
  return html.empty() ? "" : element("h2", "History") + html;
}

std::string verdicts(const std::vector<Results>& machines, const std::vector<Findings>& findings) {
  std::vector<std::vector<std::string>> rows{
      {"Machine", "Commit", "Lockstep", "CUDA", "Identical", "Other checks passed", "Failed", "Skipped"}};
  std::vector<std::string> failures;
  std::set<std::string> flags;
  for (const Results& machine : machines) {
    std::map<Check::Status, int> counts;
    int identical = 0;
    for (const Check& check : machine.checks) {
      ++(check.kind == Check::Kind::strategy && check.verdict == Verdict::identical ? identical
                                                                                    : counts[check.status]);
      if (check.status == Check::Status::failed)
        failures.push_back(
            fmt::format("{}, {}, {}: {}", machine.fact("title"), check.subject, check.name, check.detail));
    }
    rows.push_back(
        {machine.fact("title"), machine.fact("commit"), lockstep_of(machine), machine.fact("toolkit"),
         std::to_string(identical), std::to_string(counts[Check::Status::passed]),
         std::to_string(counts[Check::Status::failed]), std::to_string(counts[Check::Status::skipped])});
    for (const Change& change : machine.gate ? machine.gate->changes : std::vector<Change>()) {
      if (change.verdict == Verdict::slower)
        failures.push_back(fmt::format("{}, {}: slower than base", machine.fact("title"), change.name));
    }
    for (const Row& row : machine.rows) {
      for (const std::string& flag : row.flags)
        flags.insert(fmt::format("{}, {}: {}.", machine.fact("title"), row.group(), flag));
    }
  }
  for (const Findings& one : findings) {
    for (const std::string& mismatch : one.mismatches)
      failures.push_back(
          fmt::format("{}, {}, {}: {}", one.run.card, one.run.case_name, one.run.strategy, mismatch));
  }
  return (failures.empty()
              ? "<p class=\"passed\">No check failed.</p>\n"
              : fmt::format("<p class=\"failed\">{} failed.</p>\n", counted(std::ssize(failures), "check"))) +
         list(failures) + (machines.empty() ? "" : table(rows)) + list({flags.begin(), flags.end()});
}

/// "graph wins: 10 us, 2x the speed of stream"
std::string outcome_of(const GroupedRows& machine, const std::string& group) {
  const Row& best = *machine.ranked(group).front();
  const Row& baseline = *machine.baseline(group);
  std::string text = fmt::format("{}: {} us", machine.verdict(group), figure(1e6 * best.time.median));
  if (&best == &baseline) return text;
  return fmt::format("{}, {}x the speed of {}", text, figure(baseline.time.median / best.time.median),
                     baseline.strategy);
}

std::string times(const std::vector<Results>& results) {
  std::vector<MachineRows> machines;
  std::vector<std::string> groups;
  std::set<std::string> seen;
  std::vector<std::vector<std::string>> winners{{"Case"}};
  for (const Results& one : results) {
    machines.push_back({one.fact("title"), GroupedRows(one)});
    winners[0].push_back(machines.back().title);
    for (const std::string& group : machines.back().rows.groups()) {
      if (seen.insert(group).second) groups.push_back(group);
    }
  }
  std::string bars;
  for (const std::string& group : groups) {
    winners.push_back({group});
    bool on_axis = false;
    for (const MachineRows& machine : machines) {
      const std::vector<const Row*> best = machine.rows.ranked(group);
      winners.back().push_back(best.empty() ? "" : outcome_of(machine.rows, group));
      on_axis = on_axis || (!best.empty() && !best[0]->point.empty());
    }
    bars += on_axis ? "<details>" + element("summary", group) + draw_bars(machines, group) + "</details>\n"
                    : draw_bars(machines, group);
  }
  return groups.empty() ? ""
                        : element("h2", "The fastest strategy") + table(winners) +
                              element("h2", "Speed-up of each strategy") + bars;
}

std::string section_of(const Explanation& step) {
  const auto part = [](const char* heading, const std::vector<std::string>& items) {
    return items.empty() ? "" : element("h3", heading) + list(items);
  };
  return element("h2", "The step of " + step.subject) + list(step.summary()) + step.to_svg() +
         table(step.operation_table()) + table(step.array_table()) + part("Not understood", step.gaps()) +
         part("Hazards", step.hazards) + part("Fusion", step.fusion);
}

std::string section_of(const StepAdvice& advice) {
  return element("h2", "Advice for " + advice.subject) + list(advice.sentences) +
         (advice.calls.empty() ? "" : table(advice.calls));
}

}  // namespace

std::string make_report(const std::vector<Results>& results, const std::vector<Findings>& findings,
                        const std::vector<StepAdvice>& recordings,
                        const std::vector<Explanation>& explanations) {
  std::vector<Results> newest = results;
  const std::vector<History> histories = take_histories(newest);
  const std::vector<Results> machines = by_machine(newest);
  std::string html = head + (results.empty() && findings.empty() ? "" : verdicts(machines, findings)) +
                     comparisons(newest) + over_commits(histories) + times(machines);
  for (const Results& file : newest) {
    for (const StepAdvice& advice : file.advice) html += section_of(advice);
  }
  for (const StepAdvice& advice : recordings) html += section_of(advice);
  for (const Explanation& explanation : explanations) html += section_of(explanation);
  std::string scalings;
  std::string shares;
  for (const Results& machine : machines) {
    for (const Scaling& scaling : find_scalings(machine))
      scalings += scaling.chart.to_svg() + list(scaling.crossovers);
    for (const Chart& chart : find_shares(machine)) shares += chart.to_svg();
  }
  if (!scalings.empty()) html += element("h2", "Time against size") + scalings;
  if (!shares.empty()) html += element("h2", "Share of the ceiling against size") + shares;
  if (!findings.empty()) html += element("h2", "Timelines");
  for (const Findings& one : findings) html += draw_timeline(one) + list(one.describe());
  return html + "</body></html>\n";
}

}  // namespace lockstep
