#include <algorithm>

#include <lockstep/fusion/tile_loop.hpp>

namespace lockstep::fusion {

TileLoop::TileLoop(const Part& part) {
  for (int number = 0; number < std::ssize(part.channels); ++number) {
    const Channel& channel = part.channels[number];
    const bool is_shadowed = part.is_shadowed(channel);
    if (channel.is_loaded) loads.push_back({number, is_shadowed ? Side::source : Side::memory});
    if (channel.is_stored) stores.push_back({number, is_shadowed ? Side::destination : Side::memory});
  }
  for (const Phase& phase : part.phases) {
    const std::size_t first_sweep = sweeps.size();
    for (auto first = phase.steps.begin(); first != phase.steps.end();) {
      const auto end = std::find_if(first, phase.steps.end(),
                                    [&](const Step& one) { return one.is_scalar != first->is_scalar; });
      sweeps.push_back({{first, end}, first->is_scalar});
      first = end;
    }
    if (phase.reach == 0) continue;
    Sweep& sweep = sweeps.at(first_sweep);
    sweep.shrinks = part.halo() > 0 ? phase.reach : 0;
    for (const Step& step : phase.steps)
      std::ranges::copy_if(step.links, std::back_inserter(sweep.stencils), &Link::is_stencil);
  }
}

}  // namespace lockstep::fusion
