// Cuts a sequence of steps into the loops that a strategy takes.
#pragma once

#include <lockstep/core/plan.hpp>

namespace lockstep::adopt {

/// The steps ahead, counted from 0. Those with the same number have the same plan.
struct StepsAhead {
  std::function<std::size_t(std::int64_t step)> number_of;
  std::function<Plan(std::size_t number)> plan_of;
  std::int64_t period = 0;  ///< if one is known
};

/// As many of the next `most` steps as repeat with a short cycle, or else one.
Loop first_loop(const StepsAhead& steps, std::int64_t most);

}  // namespace lockstep::adopt
