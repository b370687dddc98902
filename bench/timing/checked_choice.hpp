#pragma once

#include <lockstep/core/workload.hpp>
#include <lockstep/strategies/registry.hpp>

namespace lockstep {

/// As `choose_strategy`, for a run whose result is kept: the case is audited first, and the choice must agree
/// with plain launches. Throws `CheckError` rather than return one that may be wrong. `note` hears what was
/// checked.
StrategyKind choose_checked_strategy(const Registry& registry, std::vector<std::string> names,
                                     const NamedCase& subject,
                                     const std::function<void(const std::string&)>& note);

}  // namespace lockstep
