#pragma once

#include <lockstep/core/kernel.hpp>

namespace lockstep::audit {

/// Stands in for a kernel whose results are known. Like any of Lockstep's, it lets a dependent launch start
/// at once. Then it idles, and only then writes.
struct LateCopy {
  static constexpr int max_threads = 256, blocks = 16;

  struct Piece {
    std::byte* to;
    const std::byte* from;
    std::size_t bytes;
  };

  const Piece* pieces;
  std::size_t count;

  template <class Tile>
  LOCKSTEP_HD void operator()(Tile& block) const {
    block.phase([&](int thread) {
#ifdef __CUDA_ARCH__
      constexpr long long cycles = 1'000'000;  // some hundred times what a launch takes
      for (const long long start = clock64(); clock64() - start < cycles;) {
      }
#endif
      for (const Piece* piece = pieces; piece != pieces + count; ++piece) {
        for (std::size_t at = block.index() * max_threads + thread; at < piece->bytes;
             at += std::size_t{blocks} * max_threads)
          piece->to[at] = piece->from[at];
      }
    });
  }
};

}  // namespace lockstep::audit
