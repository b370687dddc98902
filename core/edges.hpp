#pragma once

#include <lockstep/core/plan.hpp>

namespace lockstep {

/// Orders two operations when one writes what the other reads or writes, or when either is a barrier.
/// Edges that others imply are left out.
/// With `lanes`, each operation also waits for the one so many before it, so no more than that run at once.
Edges find_edges(const std::vector<Op>& ops, std::size_t lanes = 0);
/// The fewest edges that order every pair for which `must_wait(earlier, later)` holds.
Edges find_edges(std::size_t count, const std::function<bool(std::size_t, std::size_t)>& must_wait);

}  // namespace lockstep
