#include <algorithm>

#include <fmt/format.h>

#include <lockstep/bench/report/changes.hpp>
#include <lockstep/bench/report/pictures.hpp>

namespace lockstep {
namespace {

constexpr std::size_t fewest_commits_in_a_history = 3;

/// `files` are those of one machine.
History history_of(std::vector<const Results*> files) {
  std::stable_sort(files.begin(), files.end(),
                   [](const Results* a, const Results* b) { return a->fact("date") < b->fact("date"); });
  History history{files.front()->machine(), {}, {}};
  std::map<std::string, std::size_t> commits;  // these hold indices into the history
  std::map<std::string, std::size_t> charts;
  for (const Results* file : files) {
    const auto [commit, is_new_commit] = commits.emplace(file->fact("commit"), commits.size());
    if (is_new_commit) history.commits.push_back({file->fact("commit"), file->fact("date")});
    for (const Row& row : file->rows) {
      const auto [chart, is_new_chart] = charts.emplace(row.group(), charts.size());
      if (is_new_chart)
        history.charts.push_back(
            {fmt::format("{} on {}", row.group(), history.machine), {"commit"}, {"us for each step", true}});
      add_time(history.charts[chart->second], row, static_cast<double>(commit->second + 1));
    }
  }
  for (Chart& chart : history.charts) chart.sort_points();
  return history;
}

}  // namespace

std::string draw_changes(const GateRecord& record) {
  constexpr double picture_width = 860, names_width = 330, first_row = 50, row_pitch = 14;
  const double limit = 1 + record.threshold;
  std::vector<const Change*> timed;
  double lowest = 1 / (limit * limit);
  double highest = limit * limit;
  for (const Change& change : record.changes) {
    if (change.before <= 0 || change.after <= 0) continue;
    timed.push_back(&change);
    lowest = std::min(lowest, change.after / change.before / limit);
    highest = std::max(highest, change.after / change.before * limit);
  }
  const Scale scale(lowest, highest, false, names_width, picture_width - 130);
  const double bottom = first_row + row_pitch * static_cast<double>(timed.size());
  std::string svg = open_svg(picture_width, bottom + 40, "Head's time over base's, with 95% intervals");
  for (const double tick : scale.ticks())
    svg += svg_text(scale(tick), bottom + 16, tick_label(tick), "middle");
  for (const double line : {1 / limit, 1.0, limit}) {
    svg += fmt::format(R"(<path d="M{:.1f} {}V{}" stroke="#999"{}/>)", scale(line), first_row - 10, bottom,
                       line == 1 ? "" : R"( stroke-dasharray="4 3")");
  }
  double y = first_row;
  for (const Change* change : timed) {
    const char* colour = !change->faults.empty()                    ? "#c01c28"
                         : change->verdict == Verdict::inconclusive ? "#888888"
                                                                    : "#2a9d52";
    const double ratio = change->after / change->before;
    const double from = std::max(change->low, lowest);
    const double to = change->high > 0 ? std::min(change->high, highest) : highest;
    svg += svg_text(names_width - 8, y + 4, change->name, "end");
    svg += fmt::format(
        R"(<path d="M{:.1f} {}H{:.1f}" stroke="{}"/><circle cx="{:.1f}" cy="{}" r="3" fill="{}"/>)",
        scale(from), y, scale(to), colour, scale(ratio), y, colour);
    svg += svg_text(picture_width - 122, y + 4, fmt::format("{:.3f} {}", ratio, word_of(change->verdict)));
    y += row_pitch;
  }
  return svg + "</svg>\n";
}

std::vector<History> take_histories(std::vector<Results>& files) {
  std::map<std::string, std::vector<const Results*>> by_machine;
  for (const Results& file : files) by_machine[file.machine()].push_back(&file);
  std::vector<History> histories;
  for (const auto& [machine, its_files] : by_machine) {
    History history = history_of(its_files);
    if (history.commits.size() >= fewest_commits_in_a_history) histories.push_back(std::move(history));
  }
  for (const History& history : histories) {
    std::erase_if(files, [&](const Results& file) {
      return file.machine() == history.machine && file.fact("commit") != history.commits.back()[0];
    });
  }
  return histories;
}

}  // namespace lockstep
