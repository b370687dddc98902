#pragma once

#include <lockstep/core/workload.hpp>

namespace lockstep::hyperboloidal {

/// The accuracy checks: values of an independent code, the r* form, and known frequencies and tails.
std::vector<AccuracyCheck> accuracy_checks();

}  // namespace lockstep::hyperboloidal
