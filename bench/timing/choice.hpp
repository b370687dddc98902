// Which strategy runs a case, given the names that a user asked for.
#pragma once

#include <lockstep/core/workload.hpp>
#include <lockstep/strategies/registry.hpp>

namespace lockstep {

/// The one that is named, or the fastest of several. `auto` names them all.
StrategyKind resolve_strategy(const Registry& registry, const std::vector<std::string>& names,
                              const Workload& workload);

/// Throws, with the reason of the first, if none of the named strategies can run the case. It runs nothing.
void require_some_strategy(const Registry& registry, const std::vector<std::string>& names,
                           const NamedCase& subject);

/// Why `kind` cannot run the workload. For a user's own launch code, only trying it can tell.
std::optional<std::string> refusal_of_first_step(const StrategyKind& kind, const Workload& workload);

/// As `resolve_strategy`, but throws if the choice cannot run the case.
StrategyKind choose_strategy(const Registry& registry, const std::vector<std::string>& names,
                             const NamedCase& subject);

}  // namespace lockstep
