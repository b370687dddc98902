#include <algorithm>
#include <bit>
#include <limits>
#include <mutex>
#include <sstream>
#include <utility>

#include <fmt/format.h>

#include <lockstep/core/cuda/nvtx.hpp>
#include <lockstep/fusion/disk_cache.hpp>
#include <lockstep/fusion/rehearsal.hpp>
#include <lockstep/fusion/tuner.hpp>

namespace lockstep::fusion {
namespace {

constexpr std::int64_t any_length = std::numeric_limits<std::int64_t>::max();

struct KnownChoices {
  std::mutex mutex;
  std::map<std::string, Choice> by_key;
};

KnownChoices& known_choices() {
  static KnownChoices known;
  return known;
}

/// Those for a loop of any length.
std::vector<Choice> candidates_of(const Stage& stage, const StageCode& code, Place place) {
  const bool has_halo = std::ranges::any_of(stage.parts, [](const Part& part) { return part.halo() > 0; });
  std::vector<Choice> all;
  for (std::size_t tiling = 0; tiling < code.tilings().size(); ++tiling) {
    const auto most = [&](double share) {
      return std::max<std::int64_t>(most_passes(stage, code.tilings()[tiling], share), 1);
    };
    if (place == Place::host || !has_halo) {
      all.push_back({tiling, most(0.8)});
      continue;
    }
    for (std::int64_t passes = 1; passes <= most(0.25);
         passes += std::max<std::int64_t>(std::bit_floor(std::uint64_t(passes)) / 2, 1))
      all.push_back({tiling, passes});
  }
  return all;
}

}  // namespace

std::optional<Choice> known_choice(const StageCode& code, std::int64_t passes) {
  const std::scoped_lock lock(known_choices().mutex);
  const auto found = known_choices().by_key.find(code.key());
  if (found == known_choices().by_key.end() || found->second.tried_for < passes) return std::nullopt;
  return found->second;
}

Choice choose(const Stage& stage, StageCode& code, std::int64_t passes, Strategy& plain) {
  const NvtxRange range("tune");
  std::vector<Choice> candidates = candidates_of(stage, code, plain.target().place);
  const std::int64_t longest = std::ranges::max(candidates, {}, &Choice::passes).passes;
  const bool has_options = candidates.size() > 1;
  Choice best = candidates[0];
  best.tried_for = has_options ? 0 : any_length;
  if (const auto cached = has_options ? read_cached(code.key()) : std::nullopt)
    std::istringstream(*cached) >> best.tiling >> best.passes >> best.tried_for;

  // The case does not define what follows its last step, so no trial may be longer than the loop.
  Rehearsal rehearsal(stage, code, plain);
  if (best.tried_for < passes) {
    const bool passes_are_fixed = candidates.size() == code.tilings().size();
    double least = std::numeric_limits<double>::infinity();
    for (const Choice& one : candidates) {
      if (one.passes > passes && !passes_are_fixed) continue;
      const double seconds = rehearsal.seconds_per_pass(one.tiling, std::min(one.passes, passes));
      if (seconds < least) best = one;
      least = std::min(least, seconds);
    }
    best.tried_for = passes >= std::min<std::int64_t>(longest, 32) ? any_length : passes + passes / 2;
    write_cached(code.key(), fmt::format("{} {} {}", best.tiling, best.passes, best.tried_for));
  }
  // Side by side, operations may use atomics or a workspace, so they cannot be rehearsed.
  constexpr std::int64_t checked_passes = 3;
  if (stage.kind == Stage::Kind::fused)
    rehearsal.require_same_bits(best.tiling, best.passes, std::min(passes, checked_passes));
  if (passes < checked_passes) best.tried_for = passes;
  const std::scoped_lock lock(known_choices().mutex);
  return known_choices().by_key[code.key()] = best;
}

}  // namespace lockstep::fusion
