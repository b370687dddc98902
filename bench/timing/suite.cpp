#include <algorithm>
#include <sstream>

#include <fmt/format.h>

#include <lockstep/bench/timing/suite.hpp>
#include <lockstep/bench/timing/timing.hpp>
#include <lockstep/core/support/build_info.hpp>
#include <lockstep/core/support/host.hpp>
#include <lockstep/core/support/parallel.hpp>
#include <lockstep/core/support/text.hpp>
#include <lockstep/verify/reference.hpp>

namespace lockstep {
namespace {

std::string cuda_version(int version) {
  return version == 0 ? "none" : fmt::format("{}.{}", version / 1000, version % 1000 / 10);
}

}  // namespace

std::set<std::string> row_names_in(const std::string& text) {
  std::set<std::string> names;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) names.insert(trimmed(line));
  return names;
}

Results blank_results(const Registry& registry, const std::string& commit) {
  const StrategyOptions& options = registry.kinds().front().options;
  Results results;
  results.facts = {{"card", registry.gpu() ? registry.gpu()->name : "none"},
                   {"cpu", cpu_name()},
                   {"driver", cuda_version(driver_version())},
                   {"toolkit", cuda_version(toolkit_version())},
                   {"compiler", build_info().compiler},
                   {"commit", commit.empty() ? build_info().commit : commit},
                   {"lockstep_commit", build_info().commit},
                   {"version", build_info().version},
                   {"graph_build", options.graph_build == GraphBuild::capture ? "capture" : "nodes"}};
  results.figures = {{"cpu_threads", cpu_threads()}, {"handles", options.handles}};
  return results;
}

RowSelection::RowSelection(std::vector<std::string> strategies, const std::optional<std::string>& row_names)
    : strategies_(std::move(strategies)) {
  if (row_names) rows_ = row_names_in(*row_names);
}

bool RowSelection::has(const NamedCase& subject, const std::string& strategy, bool cold) const {
  return std::find(strategies_.begin(), strategies_.end(), strategy) != strategies_.end() &&
         (!rows_ || rows_->contains(Row{subject.name, strategy, subject.point, cold}.name()));
}

bool RowSelection::has_any(const NamedCase& subject) const {
  return std::any_of(strategies_.begin(), strategies_.end(), [&](const std::string& name) {
    return has(subject, name, false) || has(subject, name, true);
  });
}

std::vector<std::pair<StrategyKind, Check>> RowSelection::candidates(const VerifiedCase& verified,
                                                                     bool cold) const {
  std::vector<std::pair<StrategyKind, Check>> found;
  if (!verified.expected || verified.strategies[0].status == Check::Status::failed) return found;
  for (std::size_t i = 0; i < verified.kinds.size(); ++i) {
    const Check& check = verified.strategies[i];
    const bool right_bits = check.status != Check::Status::failed && !check.state_hash.empty();
    if (right_bits && has(verified.subject, check.name, cold)) found.emplace_back(verified.kinds[i], check);
  }
  return found;
}

BenchSuite::BenchSuite(const Registry& registry, RowSelection selection, double seconds, Results results)
    : registry_(registry),
      selection_(std::move(selection)),
      seconds_(seconds),
      results_(std::move(results)) {}

const Ceilings& BenchSuite::ceilings_at(Place place) {
  if (ceilings_.contains(place)) return ceilings_[place];
  const Ceilings& at = ceilings_[place] =
      measure_ceilings(registry_.find(place == Place::host ? "cpu-fused" : "stream"));
  const std::string prefix = place == Place::host ? "cpu_" : "gpu_";
  results_.figures.insert({{prefix + "bytes_per_second", at.bytes_per_second},
                           {prefix + "fp64_fmas_per_second", at.fmas_per_second},
                           {prefix + "launch_seconds", at.launch_seconds}});
  return at;
}

void BenchSuite::time(const VerifiedCase& verified, bool cold) {
  Comparison comparison{verified.subject, verified.kinds.front(), verified.expected.get(),
                        selection_.candidates(verified, cold)};
  if (comparison.candidates.empty()) return;
  const Workload& workload = *verified.subject.workload;
  if (const StrategyKind plain = plain_kind(registry_, Place::device);
      !refusal(plain, workload) && fits_in_memory(plain, workload))
    comparison.plain = plain;
  for (const auto& [kind, check] : comparison.candidates) ceilings_at(kind.target.place);
  const std::size_t first = results_.rows.size();
  time_case(comparison, {seconds_, {}, cold, registry_.gpu()}, results_);
  for (const auto& [kind, check] : comparison.candidates) {
    if (kind.target.fuses) continue;  // the cost is that of the unfused plan
    const StepCost cost = workload.step_cost(kind.target);
    for (Row& row : std::span(results_.rows).subspan(first)) {
      if (row.strategy == kind.name && (cost.bytes_moved > 0 || cost.fp64_instructions > 0))
        row.floor = floor_of(ceilings_at(kind.target.place), cost, row.launches);
    }
  }
}

std::vector<MeasuredGraph> BenchSuite::time_sample_graphs(const Workload& workload) {
  std::vector<MeasuredGraph> measured;
  if (!ceilings_.contains(Place::device)) return measured;
  for (const SampleGraph& graph : workload.sample_graphs()) {
    const GraphCosts costs = measure_graph_costs(graph.make(), graph.make());
    const std::string prefix = fmt::format("{}_{}_", graph.form, graph.nodes);
    results_.figures.insert({{prefix + "launches_us", 1e6 * costs.plain},
                             {prefix + "build_us", 1e6 * costs.build},
                             {prefix + "instantiate_us", 1e6 * costs.instantiate},
                             {prefix + "update_us", 1e6 * costs.update},
                             {prefix + "replay_us", 1e6 * costs.replay}});
    if (const auto replays = costs.break_even())
      results_.figures[prefix + "break_even_replays"] = static_cast<double>(*replays);
    measured.push_back({graph.form, graph.nodes, costs});
  }
  return measured;
}

}  // namespace lockstep
