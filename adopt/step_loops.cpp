#include <algorithm>

#include <lockstep/adopt/step_loops.hpp>

namespace lockstep::adopt {

Loop first_loop(const StepsAhead& steps, std::int64_t most) {
  constexpr std::int64_t longest_cycle = 16, farthest_look = 4096;
  const auto loop_of = [&](std::int64_t cycle, std::int64_t passes) {
    Loop loop{{}, passes};
    for (std::int64_t step = 0; step < cycle; ++step)
      loop.cycle.push_back(steps.plan_of(steps.number_of(step)));
    return loop;
  };
  if (steps.period > 0 && steps.period <= longest_cycle) return loop_of(steps.period, most);

  const std::int64_t ahead = std::min(most, farthest_look);
  std::int64_t best_cycle = 1, best_length = 1;
  for (std::int64_t cycle = 1; cycle <= std::min(longest_cycle, ahead / 2) && best_length < ahead; ++cycle) {
    std::int64_t length = cycle;
    while (length < ahead && steps.number_of(length) == steps.number_of(length - cycle)) ++length;
    if (length >= 2 * cycle && length > best_length)
      std::tie(best_cycle, best_length) = std::pair(cycle, length);
  }
  return loop_of(best_cycle, best_length);
}

}  // namespace lockstep::adopt
