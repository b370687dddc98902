#include <algorithm>

#include <lockstep/fusion/tiling.hpp>

namespace lockstep::fusion {

Tiles::Tiles(const Part& part, const Tiling& tiling, std::int64_t passes)
    : width(part.width != 0 ? part.width : part.points),
      height(part.points / width),
      columns(part.width != 0 ? tiling.columns : tiling.threads * (part.has_stencils() ? tiling.depth : 1)),
      rows(part.width != 0 ? tiling.threads / tiling.columns * tiling.depth : 1),
      halo_x(static_cast<int>(passes) * part.halo()),
      halo_y(part.width != 0 ? halo_x : 0) {}

std::int64_t most_passes(const Stage& stage, const Tiling& tiling, double share) {
  const auto fits = [&](std::int64_t passes) {
    return std::ranges::all_of(stage.parts, [&](const Part& part) {
      const Tiles tiles(part, tiling, passes);
      const bool is_cut = part.has_stencils() && part.halo() == 0 && tiles.columns < part.points;
      return !is_cut && tiles.own_columns() > 0 && tiles.own_rows() > 0 &&
             tiles.own_columns() * tiles.own_rows() >= share * tiles.columns * tiles.rows;
    });
  };
  const std::int64_t limit = stage.repeats ? most_passes_of_a_launch : 1;
  std::int64_t passes = 0;
  while (passes < limit && fits(passes + 1)) ++passes;
  return passes;
}

Launches::Launches(const Stage& stage, std::int64_t total, std::int64_t most) {
  const bool alternates = stage.needs_shadows();
  cycle = alternates ? std::vector<Launch>{{most, false}, {most, true}} : std::vector<Launch>{{most}};
  count = total / (most * std::ssize(cycle)) * std::ssize(cycle);
  const std::int64_t left = total - count * most;
  if (left > 0)
    rest = alternates ? std::vector<Launch>{{left - left / 2, false}, {left / 2, true}}
                      : std::vector<Launch>{{left}};
}

Shadows::Shadows(const Stage& stage) {
  for (const Part& part : stage.parts) {
    for (const Channel& channel : part.channels) {
      if (!part.is_shadowed(channel) || shadows_.contains(channel.array.get())) continue;
      shadows_[channel.array.get()] =
          std::make_shared<Buffer>(channel.array->place(), channel.array->bytes());
    }
  }
}

}  // namespace lockstep::fusion
