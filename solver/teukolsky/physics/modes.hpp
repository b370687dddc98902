// Which modes are evolved, and in what order they are stored. It is decided here once for all strategies:
// one that skipped other work would differ in the sign of a zero.
#pragma once

#include <vector>

#include <lockstep/solver/teukolsky/physics/case.hpp>

namespace lockstep::teukolsky {

/// Modes that the linear terms couple, by rising l: one m, and for s = 0 one parity.
using ModeGroup = std::vector<Mode>;

/// The modes that can become non-zero when those in `excited` are, in groups, the largest first.
std::vector<ModeGroup> reachable_groups(const Equation& equation, const std::vector<Mode>& excited);

/// Every mode with |s| <= l <= l_max.
std::vector<Mode> all_modes(const Equation& equation);

}  // namespace lockstep::teukolsky
