#include <algorithm>

#include <fmt/format.h>

#include <lockstep/core/error.hpp>
#include <lockstep/core/reduce.hpp>
#include <lockstep/solver/teukolsky/analysis/fits.hpp>
#include <lockstep/solver/teukolsky/physics/modes.hpp>
#include <lockstep/solver/teukolsky/physics/warnings.hpp>
#include <lockstep/solver/teukolsky/stepping/cost.hpp>
#include <lockstep/solver/teukolsky/stepping/evolution.hpp>

namespace lockstep::teukolsky {
namespace {

Case refined(Case spec, int factor) {
  spec.grid.points = (spec.grid.points - 1) * factor + 1;
  spec.dt /= factor;
  spec.steps *= factor;
  spec.output.probe_every *= factor;
  return spec;
}

}  // namespace

Convergence measure_convergence(const Case& spec, const StrategyKind& kind, std::size_t probe,
                                std::optional<Mode> mode) {
  if (spec.seed || spec.initial_state)
    throw InputError("seed and initial_state belong to one grid, so a case with either cannot be refined");
  if (spec.tolerance)
    throw InputError("time.tolerance chooses its own steps; convergence needs a fixed time.dt");
  if (spec.grid.points > 250'000'000)
    throw InputError(fmt::format("grid.points = {} cannot be made four times as fine", spec.grid.points));
  if (mode) require_mode(spec, *mode);

  // A probe takes the nearest point of its grid. On a point of the coarsest, that is the same place in all.
  Convergence result;
  Case coarse = spec;
  result.r_star = spec.grid.r_star(spec.grid.nearest(spec.output.probes.at(probe)));
  coarse.output.probes.assign(1, result.r_star);
  require_memory(Problem(refined(coarse, 4)), kind.target);

  const std::vector<Mode> modes = mode ? std::vector{*mode} : all_modes(spec.equation);
  std::array<std::vector<Waveform>, 3> levels;
  for (int level = 0; level < 3; ++level) {
    const Case now = refined(coarse, 1 << level);
    const auto strategy = kind.make();
    Evolution evolution(std::make_shared<Problem>(now), *strategy);
    evolution.advance(now.steps);
    const Fields observations = evolution.take_observations();
    if (const auto where = first_not_finite(observations))
      throw CheckError(fmt::format("on {} points, {}", now.grid.points, *where));
    for (const Mode one : modes) levels.at(level).push_back(Waveform::of(now, observations, one));
    result.points.at(level) = now.grid.points;
  }

  const std::size_t clean = levels[0][0].samples_in({0, clean_time(coarse, result.r_star)}).second;
  double peak = 0;
  for (const Waveform& waveform : levels[2]) {
    for (std::size_t k = 0; k < clean; ++k) peak = larger(peak, std::abs(waveform.u[k]));
  }
  if (peak == 0)
    throw CheckError(fmt::format("{} is zero at r* = {:g} while the probe is clean",
                                 mode ? mode->label() : "every mode", result.r_star));
  for (std::size_t pair = 0; pair < 2; ++pair) {
    for (std::size_t k = 0; k < clean; ++k) {
      double difference = 0;
      for (std::size_t m = 0; m < modes.size(); ++m)
        difference = larger(difference, std::abs(levels[pair][m].u[k] - levels[pair + 1][m].u[k]) / peak);
      result.curves[pair].push_back({levels[0][0].t[k], difference});
      result.differences[pair] = larger(result.differences[pair], difference);
    }
  }
  const auto [first, second] = result.differences;
  if (second < 1e-13)
    throw CheckError(fmt::format(
        "the finer two differ by {:.0e} of the peak, which is rounding noise; start from a coarser grid",
        second));
  if (first <= second)
    throw CheckError(fmt::format(
        "it does not converge: the differences are {:.1e} and then {:.1e} of the peak", first, second));
  result.order = std::log2(first / second);
  result.error = second / (first / second - 1);
  return result;
}

}  // namespace lockstep::teukolsky
