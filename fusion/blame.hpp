// Finds the kernels whose code does not suit fusion, by compiling one of their operations alone.
#pragma once

#include <lockstep/fusion/schedule.hpp>

namespace lockstep::fusion {

/// With `can_link`, the kernel of the operation can still run beside others, with its arrays in memory.
using Blame = std::function<void(const Op&, std::string why, bool can_link)>;

// Each returns whether it has found a culprit.

/// In a plan that is slow to compile: long kernels, which gain little from fusion.
bool blame_long_kernels(const Schedule& stages, int architecture, const Blame& blame);
/// In a stage that has not compiled cleanly.
bool blame_operations(const Stage& stage, int architecture, const Blame& blame);

}  // namespace lockstep::fusion
