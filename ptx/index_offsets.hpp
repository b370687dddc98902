// Which elements each index of a point kernel touches.
#pragma once

#include <lockstep/core/footprint.hpp>
#include <lockstep/ptx/accesses.hpp>

namespace lockstep::ptx {

/// Index i of `indices` may touch element i + `offset` of a buffer.
struct OffsetUse {
  const Site* site;
  std::int64_t offset;
  ByteSet indices;
};

/// The accesses of a point kernel to one buffer.
struct BufferUses {
  std::vector<OffsetUse> at_offsets{};
  ByMode<ByteSet> elsewhere{};  ///< the bytes that are touched at no fixed offset from the index
  ByMode<const Site*> site_elsewhere{};
  bool has_foreign_pointer = false;  ///< it is reached from a pointer that is not into it
};

/// For each of `buffers`, of which no two may overlap. Thread i of the launch must be index i.
std::map<const Buffer*, BufferUses> uses_by_index(const Launch& launch, Memory& memory, const Effort& effort,
                                                  const std::vector<const Buffer*>& buffers);

/// The indices below `points` that `touch` applies to.
ByteSet indices_of(const Touch& touch, std::int64_t points);

}  // namespace lockstep::ptx
