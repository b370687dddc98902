#pragma once

#include <lockstep/fusion/captured/cycle.hpp>

namespace lockstep::captured {

/// Sentences on what can be fused, why each boundary is there, and what would remove it. It needs no GPU.
std::vector<std::string> advice_on(const Cycle& cycle);

}  // namespace lockstep::captured
