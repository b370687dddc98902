#include <algorithm>
#include <cmath>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <lockstep/bench/timing/grouped_rows.hpp>

namespace lockstep {
namespace {

constexpr double widest_tie = 0.02;

/// "a, b and c"
std::string listed(const std::vector<std::string>& names) {
  if (names.size() == 1) return names[0];
  return fmt::format("{} and {}", fmt::join(names.begin(), names.end() - 1, ", "), names.back());
}

}  // namespace

GroupedRows::GroupedRows(const Results& results) {
  for (const Row& row : results.rows) {
    const auto [group, is_new] = by_name_.try_emplace(row.group());
    if (is_new) groups_.push_back(group->first);
    group->second.rows.push_back(&row);
    group->second.by_strategy.emplace(row.strategy, &row);
  }
}

const GroupedRows::Group& GroupedRows::group_named(const std::string& group) const {
  static const Group none;
  const auto found = by_name_.find(group);
  return found == by_name_.end() ? none : found->second;
}

const Row* GroupedRows::find(const std::string& group, const std::string& strategy) const {
  const auto& rows = group_named(group).by_strategy;
  const auto found = rows.find(strategy);
  return found == rows.end() ? nullptr : found->second;
}

std::vector<const Row*> GroupedRows::ranked(const std::string& group) const {
  std::vector<const Row*> rows = group_named(group).rows;
  std::stable_sort(rows.begin(), rows.end(),
                   [](const Row* a, const Row* b) { return a->time.median < b->time.median; });
  return rows;
}

const Row* GroupedRows::baseline(const std::string& group) const {
  if (const Row* stream = find(group, "stream")) return stream;
  const std::vector<const Row*>& rows = group_named(group).rows;
  return rows.empty() ? nullptr : rows.front();
}

std::string GroupedRows::verdict(const std::string& group) const {
  const std::vector<const Row*> all = ranked(group);
  if (all.empty()) return "nothing was timed";
  const Row& best = *all.front();
  if (all.size() == 1) return "only " + best.strategy + " was timed";
  std::vector<std::string> tied;
  std::vector<std::string> undecided;
  for (const Row* row : all) {
    if (!is_faster(best.time, row->time))
      (row->time.median / best.time.median <= 1 + widest_tie ? tied : undecided).push_back(row->strategy);
  }
  if (undecided.empty()) return listed(tied) + (tied.size() == 1 ? " wins" : " tie");
  return fmt::format("{} {}, but the times are too noisy to rule out {}", listed(tied),
                     tied.size() == 1 ? "leads" : "lead", listed(undecided));
}

}  // namespace lockstep
