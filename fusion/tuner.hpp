// Chooses the tiles of a stage by timing them, and holds the fused code to the unfused operations before it
// is used.
#pragma once

#include <lockstep/core/strategy.hpp>
#include <lockstep/fusion/stage_code.hpp>

namespace lockstep::fusion {

struct Choice {
  std::size_t tiling = 0;
  std::int64_t passes = 1;     ///< of one launch, at most
  std::int64_t tried_for = 0;  ///< the longest loop that it is known to suit
};

/// What this process has chosen and checked for a loop of `passes`, if it has.
std::optional<Choice> known_choice(const StageCode& code, std::int64_t passes);

/// Runs the stage for at most `passes` under `plain`, several times, and leaves the memory as it found it.
/// Throws `CheckError` if the fused code gives other bits than the operations that it replaces.
Choice choose(const Stage& stage, StageCode& code, std::int64_t passes, Strategy& plain);

}  // namespace lockstep::fusion
