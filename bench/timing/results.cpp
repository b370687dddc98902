#include <algorithm>
#include <cmath>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <lockstep/bench/timing/results.hpp>

namespace lockstep {
namespace {

std::string variant_of(const Row& row) {
  return (row.point.empty() ? "" : "/" + row.point) + (row.cold ? "/cold" : "");
}

/// One repetition has no interval, and counts as it stands.
double margin_of(const Row& row) { return row.time.count > 1 ? row.time.half_width() : 0; }

double per_step(double total, const Sample& sample) { return total / static_cast<double>(sample.steps); }

constexpr double widest_tie = 0.02;

/// "a, b and c"
std::string listed(const std::vector<std::string>& names) {
  if (names.size() == 1) return names[0];
  return fmt::format("{} and {}", fmt::join(names.begin(), names.end() - 1, ", "), names.back());
}

}  // namespace

Row blank_row(const NamedCase& subject, const Check& check, bool cold) {
  return {subject.name,
          check.name,
          subject.point,
          cold,
          subject.workload->describe().size,
          subject.fingerprint,
          check.state_hash,
          check.counters.launches(),
          check.counters.instantiations};
}

void Row::summarize() {
  std::vector<double> seconds;
  std::vector<double> submit;
  std::vector<double> in_calls;
  for (const Sample& sample : samples) {
    seconds.push_back(sample.step_seconds());
    submit.push_back(per_step(sample.submit_seconds, sample));
    in_calls.push_back(per_step(sample.call_seconds, sample));
  }
  const Sample& first = samples.front();
  steps = first.steps;
  time = Estimate(seconds);
  submit_seconds = median(submit);
  call_seconds = median(in_calls);
  launches = per_step(static_cast<double>(first.counters.launches()), first);
}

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

std::vector<const Row*> Results::ranked(const std::string& group) const {
  std::vector<const Row*> found;
  for (const Row& row : rows) {
    if (row.group() == group) found.push_back(&row);
  }
  std::stable_sort(found.begin(), found.end(),
                   [](const Row* a, const Row* b) { return a->time.median < b->time.median; });
  return found;
}

const Row* Results::baseline(const std::string& group) const {
  if (const Row* stream = find(group, "stream")) return stream;
  const auto first =
      std::find_if(rows.begin(), rows.end(), [&](const Row& row) { return row.group() == group; });
  return first == rows.end() ? nullptr : &*first;
}

std::string Results::verdict(const std::string& group) const {
  const std::vector<const Row*> all = ranked(group);
  if (all.empty()) return "nothing was timed";
  const Row& best = *all.front();
  if (all.size() == 1) return "only " + best.strategy + " was timed";
  std::vector<std::string> tied;
  std::vector<std::string> undecided;
  for (const Row* row : all) {
    const double gap = std::log(row->time.median / best.time.median);
    if (gap > margin_of(*row) + margin_of(best)) continue;
    (gap <= std::log1p(widest_tie) ? tied : undecided).push_back(row->strategy);
  }
  if (undecided.empty()) return listed(tied) + (tied.size() == 1 ? " wins" : " tie");
  return fmt::format("{} {}, but the times are too noisy to rule out {}", listed(tied),
                     tied.size() == 1 ? "leads" : "lead", listed(undecided));
}

}  // namespace lockstep
