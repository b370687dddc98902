#pragma once

#include <lockstep/core/capabilities.hpp>

namespace lockstep::teukolsky {

/// Waveforms of an independent code, the orders of convergence in h and in dt, and published frequencies and
/// tails.
std::vector<AccuracyCheck> accuracy_checks();

}  // namespace lockstep::teukolsky
