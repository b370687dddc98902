#include <lockstep/verify/difference.hpp>

namespace lockstep {

Outcome Outcome::after(std::int64_t steps, const Workload& workload, const StrategyKind& kind) {
  const auto strategy = kind.make();
  const auto run = workload.start(*strategy);
  run->advance(steps);
  return of(*run);
}

std::optional<Difference> first_difference(const Outcome& expected, const Outcome& actual) {
  const auto difference = first_difference(expected.state, actual.state);
  return difference ? difference : first_difference(expected.observations, actual.observations);
}

}  // namespace lockstep
