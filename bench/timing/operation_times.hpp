#pragma once

#include <map>

#include <lockstep/core/workload.hpp>

namespace lockstep {

/// The seconds that each operation takes in one step, by name, when `plain` launches and times them one at a
/// time. Each includes the cost of a launch. It takes `steps` steps several times, and gives the medians.
std::map<std::string, double> time_operations(const Workload& workload, const StrategyKind& plain,
                                              std::int64_t steps);

}  // namespace lockstep
