#pragma once

#include <lockstep/verify/suite.hpp>

namespace lockstep {

/// What `verify` prints: the verdict on each case with what it covers, a table of the checks that apply, and
/// the causes of those that failed or were skipped.
std::string format_verification(const Verification& verification);

}  // namespace lockstep
