// Why a row is slower.
#pragma once

#include <array>
#include <map>

#include <lockstep/bench/timing/trial.hpp>

namespace lockstep {

/// "host 10 to 12 us, device 40 to 44 us, launches 20 to 20; the operations that grew most: ...". Each array
/// has base, then head. `operations` are the seconds of each in one step.
std::string explain_slowdown(const std::array<std::vector<Sample>, 2>& samples,
                             const std::array<std::map<std::string, double>, 2>& operations);

}  // namespace lockstep
