#include <map>

#include <fmt/format.h>

#include <lockstep/bench/gate/compare.hpp>
#include <lockstep/bench/report/table.hpp>
#include <lockstep/cli/commands.hpp>
#include <lockstep/core/error.hpp>
#include <lockstep/core/support/text.hpp>
#include <lockstep/io/files.hpp>

namespace lockstep::cli {
namespace {

using Table = std::vector<std::vector<std::string>>;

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
                    ratio(change.high), change.verdict, change.faults.empty() ? "" : "FAILED",
                    fmt::format("{}", fmt::join(change.notes, "; "))});
  }
  return rows;
}

Check check_of(const Change& change) {
  const auto status = !change.faults.empty()             ? Check::Status::failed
                      : change.verdict == "inconclusive" ? Check::Status::skipped
                                                         : Check::Status::passed;
  return {change.group,
          Check::Kind::regression,
          change.strategy,
          status,
          change.verdict,
          fmt::format("{}", fmt::join(change.faults.empty() ? change.notes : change.faults, "; "))};
}

}  // namespace

int compare_command(const Invocation& call) {
  const Options& options = call.options;
  if (options.files.size() % 2 != 0)
    throw InputError("compare takes files in pairs: OLD.json NEW.json, and more runs of each in turn");
  std::array<std::vector<Results>, 2> sides;
  for (std::size_t i = 0; i < options.files.size(); ++i)
    sides.at(i % 2).push_back(parse_results(read_text(options.files[i]), options.files[i]));
  for (const std::string& file :
       {options.markdown_file, options.junit_file, options.csv_file, options.inconclusive_file}) {
    if (!file.empty()) require_writable(file);
  }
  const std::vector<Change> changes = compare(
      pool(sides[0]), pool(sides[1]),
      {options.threshold / 100, {options.allowed.begin(), options.allowed.end()}, options.across_gpus});

  std::vector<Check> checks;
  std::map<std::string, int> counts;
  std::string failures;
  std::string listed_failures;
  std::string inconclusive;
  for (const Change& change : changes) {
    const Check& check = checks.emplace_back(check_of(change));
    ++counts[change.verdict];
    if (change.verdict == "inconclusive") inconclusive += change.name + "\n";
    if (change.faults.empty()) continue;
    const std::string line = fmt::format("{}, {}: {}", change.group, change.strategy, check.detail);
    failures += "FAILED " + line + "\n";
    listed_failures += "- " + markdown_escaped(line) + "\n";
  }
  std::vector<std::string> tallies;
  tallies.reserve(counts.size());
  for (const auto& [verdict, count] : counts) tallies.push_back(fmt::format("{} {}", count, verdict));
  const std::string summary =
      fmt::format("The gate {} at a threshold of {:g}%: {}.", failures.empty() ? "passed" : "failed",
                  options.threshold, fmt::join(tallies, ", "));

  const Table rows = table_of(changes, options.across_gpus);
  print_table(call.out, rows, {2, 3, 4, 5, 6});
  call.out << '\n' << failures << summary << '\n';
  if (!options.markdown_file.empty())
    write_text(options.markdown_file,
               fmt::format("**{}**\n\n{}\n{}", summary, listed_failures, to_markdown(rows)));
  if (!options.junit_file.empty()) write_text(options.junit_file, to_junit(checks, "lockstep compare"));
  if (!options.csv_file.empty()) write_text(options.csv_file, to_csv(rows));
  if (!options.inconclusive_file.empty()) write_text(options.inconclusive_file, inconclusive);
  return failures.empty() ? success : check_failed;
}

}  // namespace lockstep::cli
