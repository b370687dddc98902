#pragma once

#include <cstdint>

namespace lockstep {

/// Entry `index` of the sequence of `seed`: of either sign, with a size in [1/2, 1), so never zero.
/// It is Steele, Lea and Flood's SplitMix64, which needs no state and is the same on every platform.
inline double seeded_value(std::uint64_t seed, std::uint64_t index) {
  const auto mix = [](std::uint64_t z) {
    z = (z ^ (z >> 30U)) * 0xbf58476d1ce4e5b9U;
    z = (z ^ (z >> 27U)) * 0x94d049bb133111ebU;
    return z ^ (z >> 31U);
  };
  const std::uint64_t bits = mix(mix(seed) + (index + 1) * 0x9e3779b97f4a7c15U);
  const double size = 0.5 + static_cast<double>(bits >> 12U) * 0x1p-53;
  return (bits & 1U) != 0 ? size : -size;
}

}  // namespace lockstep
