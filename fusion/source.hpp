// Writes the CUDA source of a fused kernel. It calls the functors, whose code is linked in later.
#pragma once

#include <lockstep/fusion/tiling.hpp>

namespace lockstep::fusion {

/// A pointer among the arguments of a kernel. No address is in its source, so its code serves any run.
struct Slot {
  enum class Side { memory, source, destination };

  const Buffer* array = nullptr;
  Side side = Side::memory;
  std::byte* address = nullptr;  ///< if the plan does not name the memory

  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 mistakes the 0 that the comparison implies
  auto operator<=>(const Slot&) const = default;
};

/// The kernel is called `fused`. Its one argument holds a pointer for each slot, and then ints: the passes,
/// and for each part the block after its last.
struct Source {
  std::string text;
  std::vector<Slot> slots{};
  std::vector<const unsigned char*> archives{};  ///< of the IR that it needs
  std::size_t shared_bytes = 0;
};

/// For some parts of a stage.
Source source_of(const Stage& stage, std::span<const Part> parts, const Tiling& tiling);

}  // namespace lockstep::fusion
