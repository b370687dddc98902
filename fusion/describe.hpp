#pragma once

#include <lockstep/fusion/schedule.hpp>

namespace lockstep::fusion {

/// A segment for each stage, whose name says what was fused, and why the stage ends where it does. It is for
/// drawing.
Plan describe(const Schedule& stages);

/// Why no stage is more than plain, if none is.
std::optional<std::string> why_nothing_is_fused(const Schedule& stages);

}  // namespace lockstep::fusion
