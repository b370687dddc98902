// Which strategy runs a case, given the names that a user asked for.
#pragma once

#include <lockstep/core/workload.hpp>
#include <lockstep/strategies/registry.hpp>

namespace lockstep {

/// Whether it fuses launches that were captured, and not a plan's functors.
inline bool fuses_captured_launches(const StrategyKind& kind, const Workload& workload) {
  return kind.target.fuses && workload.describe().is_adopted();
}

/// The `auto` strategy: briefly times each of `kinds` that can run the workload, and returns the fastest.
/// Throws `CheckError` if two of them disagree. If `reference` also differs from itself, none is to blame,
/// and it tries no more. The first kind is the slowest, and is taken only if no other can run.
const StrategyKind& fastest_strategy(const Workload& workload, const std::vector<StrategyKind>& kinds,
                                     const StrategyKind& reference);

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

/// As `choose_strategy`, for a run whose result is kept: the case is audited first, and the choice must agree
/// with plain launches. Throws `CheckError` rather than return one that may be wrong. `note` hears what was
/// checked.
StrategyKind choose_checked_strategy(const Registry& registry, std::vector<std::string> names,
                                     const NamedCase& subject,
                                     const std::function<void(const std::string&)>& note);

}  // namespace lockstep
