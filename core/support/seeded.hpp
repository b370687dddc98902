#pragma once

#include <cstdint>

#include <lockstep/core/portable.hpp>

namespace lockstep {

/// The finalizer of SplitMix64 (Steele, Lea and Flood, 2014).
LOCKSTEP_HD std::uint64_t mixed(std::uint64_t bits) {
  bits = (bits ^ (bits >> 30U)) * 0xbf58'476d'1ce4'e5b9U;
  bits = (bits ^ (bits >> 27U)) * 0x94d0'49bb'1331'11ebU;
  return bits ^ (bits >> 31U);
}

/// Entry `index` of the sequence of `seed`: of either sign, with a size in [1/2, 1), so never zero. It needs
/// no state, and is the same on every platform.
inline double seeded_value(std::uint64_t seed, std::uint64_t index) {
  const std::uint64_t bits = mixed(mixed(seed) + (index + 1) * 0x9e37'79b9'7f4a'7c15U);
  const double size = 0.5 + static_cast<double>(bits >> 12U) * 0x1p-53;
  return (bits & 1U) != 0 ? size : -size;
}

}  // namespace lockstep
