// Which strategy runs a case, given the names that a user asked for.
#pragma once

#include <lockstep/core/workload.hpp>
#include <lockstep/strategies/registry.hpp>

namespace lockstep {

/// The strategy of that name. `auto` becomes the fastest for the workload.
StrategyKind resolve_strategy(const Registry& registry, const std::string& name, const Workload& workload);

/// Throws, with the reason of the first, if none of the named strategies can run the case. It runs nothing.
void require_some_strategy(const Registry& registry, const std::vector<std::string>& names,
                           const NamedCase& subject);

/// Why `kind` cannot run the workload. For a user's own launch code, only trying it can tell.
std::optional<std::string> refusal_of_first_step(const StrategyKind& kind, const Workload& workload);

/// The one that is named, or the fastest of several. Throws if the choice cannot run the case.
StrategyKind choose_strategy(const Registry& registry, const std::vector<std::string>& names,
                             const NamedCase& subject);

}  // namespace lockstep
