// The checksum of memory, as the host and the recorder's one kernel compute it.
#pragma once

#include <cstdint>
#include <cstring>

#include <lockstep/core/support/seeded.hpp>

namespace lockstep::record {

struct AddressRange {
  std::uint64_t first, end;
};

/// Slices of rows, whose bytes are summed as if they had no gaps.
struct Rows {
  const unsigned char* data;
  std::uint64_t bytes, width = bytes, pitch = width, height = 1, slice_pitch = 0;

  [[nodiscard]] LOCKSTEP_HD std::uint64_t word(std::uint64_t index) const {
    std::uint64_t value = 0;
    if (width == bytes && reinterpret_cast<std::uintptr_t>(data) % 8 == 0 && 8 * index + 8 <= bytes) {
      std::memcpy(&value, __builtin_assume_aligned(data + 8 * index, 8), sizeof value);
      return value;
    }
    std::uint64_t row = 8 * index / width, column = 8 * index % width;
    for (std::uint64_t k = 0; k < 8 && 8 * index + k < bytes; ++k) {
      const std::uint64_t start = width == bytes ? 0 : row / height * slice_pitch + row % height * pitch;
      value |= std::uint64_t{data[start + column]} << (8 * k);
      if (++column < width) continue;
      column = 0;
      ++row;
    }
    return value;
  }
};

/// Null unless one of them has `word`.
LOCKSTEP_HD const AddressRange* range_of(std::uint64_t word, const AddressRange* ranges,
                                         std::uint64_t count) {
  while (count > 0) {
    const AddressRange* middle = ranges + count / 2;
    if (word >= middle->first && word < middle->end) return middle;
    if (word >= middle->end) ranges = middle + 1;
    count = word >= middle->end ? count - count / 2 - 1 : count / 2;
  }
  return nullptr;
}

struct ChecksumTask {
  Rows rows;
  const AddressRange*
      ranges;  ///< two sorted lists: the allocations, and then all that the process has mapped
  std::uint64_t allocations, mappings;

  /// Adds a hash of every `stride`th word and its index to three sums, as in `Checksums::Sums`.
  LOCKSTEP_HD void add_to(std::uint64_t* sums, std::uint64_t first = 0, std::uint64_t stride = 1) const {
    constexpr std::uint64_t lowest_address = std::uint64_t{1} << 40U;  // that Linux or CUDA chooses at random
    constexpr std::uint64_t pointer = std::uint64_t{1} << 47U;         // a mark that no address has
    for (std::uint64_t index = first; 8 * index < rows.bytes; index += stride) {
      const std::uint64_t word = rows.word(index), place = (index + 1) * 0x9e37'79b9'7f4a'7c15U;
      const std::uint64_t plain = mixed(word + place);
      std::uint64_t relative = plain, masked = plain;
      if (word >= lowest_address && word < 2 * pointer) {
        if (const AddressRange* allocation = range_of(word, ranges, allocations)) {
          relative = mixed(pointer + 1 + (word - allocation->first) + place);
        } else if (range_of(word, ranges + allocations, mappings) != nullptr) {
          relative = mixed(pointer + place);
        }
        // The ranges of x86-64 and ARM, in which programs, their heaps and their mappings lie.
        if (const std::uint64_t top = word / lowest_address;
            (top >= 0x55 && top <= 0x65) || (top >= 0x70 && top <= 0x7f) || top == 0xaa || top == 0xff)
          masked = mixed(pointer + place);
      }
      sums[0] += plain;
      sums[1] += relative;
      sums[2] += masked;
    }
  }
};

}  // namespace lockstep::record
