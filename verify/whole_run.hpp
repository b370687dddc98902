// Compares two strategies over a whole case.
#pragma once

#include <lockstep/verify/check.hpp>
#include <lockstep/verify/reference.hpp>

namespace lockstep {

inline constexpr const char* whole_run_name = "whole run";

/// Takes a user's solver to the end of its case under both. Without a tolerance their last states must have
/// the same bits. With one, they are compared after each window of `verify_steps`, and `kind` starts the next
/// from the reference's state, since a chaotic solver would blow any rounding up.
Check check_whole_run(const NamedCase& subject, const StrategyKind& reference, const StrategyKind& kind);

/// Takes `run` to the step of `lead`. If their states agree there, it gives `run` that of `lead`.
std::optional<Difference> follow(Run& run, const Checkpoint& lead);

}  // namespace lockstep
