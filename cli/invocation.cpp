#include <algorithm>
#include <set>

#include <fmt/core.h>

#include <lockstep/bench/timing/auto.hpp>
#include <lockstep/cli/cases.hpp>
#include <lockstep/cli/commands.hpp>
#include <lockstep/core/error.hpp>
#include <lockstep/run/ranks/team.hpp>

namespace lockstep::cli {
namespace {

std::vector<NamedCase> load_cases(const Invocation& call, const std::vector<std::string>& names,
                                  const Ranks& ranks) {
  std::vector<NamedCase> cases;
  std::set<std::string> seen;
  for (const std::string& name : names) {
    for (const Point& point : points_of(call.options.axes)) {
      cases.push_back(load_case(name, point.overrides(call.options.overrides), call.program, ranks));
      cases.back().point = point.label();
    }
    if (!seen.insert(cases.back().name).second) {
      throw InputError(fmt::format("two cases are named '{}'; results go by name, so each needs its own",
                                   cases.back().name));
    }
  }
  return cases;
}

}  // namespace

Registry Invocation::registry() const {
  Registry registry(team != nullptr ? team->device() : options.device.value_or(0),
                    options.graph_build == "capture" ? GraphBuild::capture : GraphBuild::nodes);
  if ((options.require_gpu || options.device) && registry.why_no_gpu()) {
    throw EnvironmentError(fmt::format("{} needs a GPU, but {}",
                                       options.require_gpu ? "--require-gpu" : "--device",
                                       *registry.why_no_gpu()));
  }
  int place = 0;
  for (StrategyKind& kind : registry.kinds()) {
    kind.target.handles = options.handles;
    if (team != nullptr) kind.target.on_all_ranks = place++;
  }
  if (program.adjust) std::for_each(registry.kinds().begin(), registry.kinds().end(), program.adjust);
  return registry;
}

std::vector<NamedCase> Invocation::cases() const {
  const Ranks& ranks = team != nullptr ? team->world() : Ranks::alone();
  const std::vector<std::string> names =
      options.cases.empty() ? default_cases(program, ranks) : options.cases;
  std::vector<NamedCase> own = load_cases(*this, names, ranks);
  if (team == nullptr || !ranks.leads()) return own;
  return lead(
      *this, std::move(own),
      team->has_reference_run() ? load_cases(*this, names, Ranks::alone()) : std::vector<NamedCase>());
}

std::vector<std::string> Invocation::strategy_names(const Registry& registry) const {
  std::vector<std::string> names;
  if (options.strategies.empty()) {
    for (const StrategyKind& kind : registry.kinds()) names.push_back(kind.name);
  }
  const auto add = [&](const std::string& name) {
    if (std::find(names.begin(), names.end(), name) == names.end()) names.push_back(name);
  };
  for (const std::string& name : options.strategies) {
    if (name != "gpu") {
      add(name == auto_name ? name : registry.find(name).name);
      continue;
    }
    for (const StrategyKind& kind : registry.kinds()) {
      if (kind.target.place == Place::device) add(kind.name);
    }
  }
  return names;
}

StrategyKind resolve_strategy(const Registry& registry, const std::string& name, const Workload& workload) {
  if (name != auto_name) return registry.find(name);
  StrategyKind kind = fastest_strategy(workload, registry.kinds());
  kind.summary = kind.name;
  kind.name = auto_name;
  return kind;
}

}  // namespace lockstep::cli
