#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include <lockstep/bench/timing/results.hpp>

namespace lockstep {
namespace {

std::string variant_of(const Row& row) {
  return (row.point.empty() ? "" : "/" + row.point) + (row.cold ? "/cold" : "");
}

/// One repetition has no interval, and counts as it stands.
double margin_of(const Row& row) { return row.time.count > 1 ? row.time.half_width() : 0; }

}  // namespace

std::string Row::name() const { return case_name + "/" + strategy + variant_of(*this); }
std::string Row::group() const { return case_name + variant_of(*this); }

const Row* Results::find(const std::string& group, const std::string& strategy) const {
  const auto found = std::find_if(rows.begin(), rows.end(), [&](const Row& row) {
    return row.strategy == strategy && row.group() == group;
  });
  return found == rows.end() ? nullptr : &*found;
}

std::vector<std::string> Results::groups() const {
  std::vector<std::string> names;
  for (const Row& row : rows) {
    if (std::find(names.begin(), names.end(), row.group()) == names.end()) names.push_back(row.group());
  }
  return names;
}

std::vector<const Row*> Results::winners(const std::string& group) const {
  std::vector<const Row*> ranked;
  for (const Row& row : rows) {
    if (row.group() == group) ranked.push_back(&row);
  }
  std::sort(ranked.begin(), ranked.end(),
            [](const Row* a, const Row* b) { return a->time.median < b->time.median; });
  const Row* best = ranked.empty() ? nullptr : ranked.front();
  std::erase_if(ranked, [&](const Row* row) {
    return std::log(row->time.median / best->time.median) > margin_of(*row) + margin_of(*best);
  });
  return ranked;
}

std::string Results::verdict(const std::string& group) const {
  std::vector<std::string> names;
  for (const Row* row : winners(group)) names.push_back(row->strategy);
  if (names.size() < 2) return names.empty() ? "nothing was timed" : names[0] + " wins";
  return fmt::format("{} and {} tie", fmt::join(names.begin(), names.end() - 1, ", "), names.back());
}

}  // namespace lockstep
