// What a comparison of fused code with the original needs. Both leave a range alone unless its buffer holds
// floats or doubles.
#pragma once

#include <lockstep/core/strategy.hpp>

namespace lockstep::fusion {

/// Moves each value a little, since a flat state would hide a wrong neighbour or a wrong rounding.
void roughen(Strategy& plain, const Range& range, std::uint64_t seed);
/// Gives all NaNs the same bits.
void unify_nans(Strategy& plain, const Range& range);

}  // namespace lockstep::fusion
