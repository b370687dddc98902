// The arguments of the recorder's one kernel.
#pragma once

#include <cstdint>

namespace lockstep::record {

struct AddressRange {
  std::uint64_t first, end;
};

struct ChecksumArguments {
  /// Addresses of sorted lists of `AddressRange`: the allocations, and then all that the process has mapped.
  std::uint64_t ranges, allocations, mappings;
  std::uint64_t data, bytes;
  std::uint64_t sums;  ///< the address of three, as in `Checksums::Array`
};

/// Linux and CUDA choose no lower address at random.
inline constexpr std::uint64_t lowest_random_address = std::uint64_t{1} << 40U;

}  // namespace lockstep::record
