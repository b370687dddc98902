#pragma once

#include <lockstep/core/workload.hpp>
#include <lockstep/verify/verdict.hpp>

namespace lockstep {

inline constexpr const char* own_result_name = "own result";

/// For the workload of a recording: whether `plain` gives the program's own result, and then a warning for
/// the steps that this says nothing of.
std::vector<Finding> check_own_result(const Workload& workload, const StrategyKind& plain);

}  // namespace lockstep
