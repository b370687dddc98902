#pragma once

#include <lockstep/core/workload.hpp>

namespace lockstep::teukolsky {

/// The accuracy checks: waveforms of an independent code, the orders of convergence in h and in dt, and
/// published frequencies and tails.
std::vector<AccuracyCheck> accuracy_checks();

/// A slow check, which fails if its fit is refused.
AccuracyCheck fit_check(const std::string& name,
                        const std::function<AccuracyCheck::Outcome(const StrategyKind&)>& check);

}  // namespace lockstep::teukolsky
