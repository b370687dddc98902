#pragma once

#include <lockstep/core/capabilities.hpp>
#include <lockstep/verify/check.hpp>

namespace lockstep {

/// Runs the first two steps under `kind`, one operation at a time, and fails if one changes a byte outside
/// the ranges that it says it writes. It watches every buffer that the plan or the state names, and their
/// margins. Each operation costs a copy of them all.
Check audit_ranges(const NamedCase& subject, const StrategyKind& kind);

/// An adopted step has no ranges. It must give the same state twice, and vary only if it says so.
Check audit_adopted_step(const NamedCase& subject, const StepSurvey& survey);

}  // namespace lockstep
