// Writes the PTX of a fused kernel of functors, with their own PTX inlined.
#pragma once

#include <lockstep/fusion/tiling.hpp>

namespace lockstep::fusion {

/// A pointer among the arguments of a kernel. No address is in its source, so its code serves any run.
struct Slot {
  const Buffer* array = nullptr;
  Side side = Side::memory;
  std::byte* address = nullptr;  ///< if the plan does not name the memory
  std::ptrdiff_t offset = 0;     ///< in bytes, from the start of the array

  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 mistakes the 0 that the comparison implies
  auto operator<=>(const Slot&) const = default;
};

/// The kernel is called `fused`. Its one argument holds a pointer for each slot, and then ints: the passes,
/// and for each part the block after its last.
struct Source {
  std::string text;
  std::vector<Slot> slots{};
  std::size_t shared_bytes = 0;
};

/// Parts that differ only in their addresses, and so share one copy of their code.
struct Twins {
  std::vector<const Part*> parts;
  std::size_t slots = 0;  ///< that each needs
};

/// Every part of the stage is among one of them.
std::vector<Twins> twins_of(const Stage& stage, int architecture);

enum class Text {
  ptx,
  outline,  ///< no code, but all slots, and the shared memory that it cannot do without
};

/// For some parts of a stage. Their blocks are in this order.
Source source_of(const Stage& stage, std::span<const Twins> twins, const Tiling& tiling, int architecture,
                 Text text);

}  // namespace lockstep::fusion
