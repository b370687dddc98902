#include <algorithm>

#include <lockstep/solver/teukolsky/physics/reduced.hpp>

namespace lockstep::teukolsky {

Case reduced_case(Case spec, bool keeps_modes) {
  Equation& equation = spec.equation;
  if (!keeps_modes) equation.l_max = std::min(equation.l_max, std::max(std::abs(equation.spin_weight), 2));
  if (!keeps_modes || spec.initial_state) spec.seed = 1;
  spec.initial_state.reset();
  const auto is_beyond = [&](const auto& one) { return one.mode.l > equation.l_max; };
  std::erase_if(spec.initial, is_beyond);
  std::erase_if(spec.sources, is_beyond);
  // Each source is six operations, and the time of an audit grows with the square of their number.
  constexpr std::size_t most_sources = 32;
  if (!keeps_modes && spec.sources.size() > most_sources) spec.sources.resize(most_sources);

  // Several tiles of the step kernel, where the modes leave time for that.
  const int points =
      std::min(spec.grid.points, keeps_modes ? std::clamp(20'000 / equation.mode_count(), 41, 600) : 41);
  const int first =
      std::clamp(spec.grid.nearest(std::clamp(0.0, spec.grid.r_star_min, spec.grid.r_star_max)) - points / 2,
                 0, spec.grid.points - points);
  spec.grid = {spec.grid.r_star(first), spec.grid.r_star(first + points - 1), points};
  const double middle = spec.grid.r_star(points / 2);
  for (Gaussian& gaussian : spec.initial) gaussian.center = middle;
  for (Source& source : spec.sources) {
    source.r_center = middle;
    source.t_center = 0;
  }
  spec.steps = 3;
  spec.t_end.reset();
  spec.output = {.probes = spec.output.probes.empty() ? std::vector<double>() : std::vector{middle}};
  return spec;
}

}  // namespace lockstep::teukolsky
