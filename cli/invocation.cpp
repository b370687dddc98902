#include <algorithm>
#include <set>

#include <fmt/core.h>

#include <lockstep/bench/auto.hpp>
#include <lockstep/cli/cases.hpp>
#include <lockstep/cli/commands.hpp>
#include <lockstep/core/error.hpp>

namespace lockstep::cli {

Registry Invocation::registry() const {
  Registry registry(options.device.value_or(0),
                    options.graph_build == "capture" ? GraphBuild::capture : GraphBuild::nodes);
  if ((options.require_gpu || options.device) && registry.why_no_gpu()) {
    throw EnvironmentError(fmt::format("{} needs a GPU, but {}",
                                       options.require_gpu ? "--require-gpu" : "--device",
                                       *registry.why_no_gpu()));
  }
  for (StrategyKind& kind : registry.kinds()) kind.target.handles = options.handles;
  if (program.adjust) std::for_each(registry.kinds().begin(), registry.kinds().end(), program.adjust);
  return registry;
}

std::vector<NamedCase> Invocation::cases() const {
  std::vector<NamedCase> cases;
  std::set<std::string> names;
  for (const std::string& name : options.cases.empty() ? default_cases(program) : options.cases) {
    for (const Point& point : points_of(options.axes)) {
      cases.push_back(load_case(name, point.overrides(options.overrides), program));
      cases.back().point = point.label();
    }
    if (!names.insert(cases.back().name).second) {
      throw InputError(fmt::format("two cases are named '{}'; results go by name, so each needs its own",
                                   cases.back().name));
    }
  }
  return cases;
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
