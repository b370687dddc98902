#pragma once

#include <lockstep/core/workload.hpp>

namespace lockstep {

/// The `auto` strategy: briefly times each of `kinds` that can run the workload, and returns the fastest.
/// Throws `CheckError` if two of them disagree, unless the first also differs from itself. The first kind is
/// the slow reference, and is taken only if no other can run.
const StrategyKind& fastest_strategy(const Workload& workload, const std::vector<StrategyKind>& kinds);

}  // namespace lockstep
