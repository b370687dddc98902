#pragma once

#include <cstddef>
#include <random>

namespace lockstep {

/// While one lives, each buffer that its thread allocates starts a random number of pages into its
/// allocation. Where a small buffer lies can change a step's time by 10%, and an allocator hands out the same
/// address again.
class AddressJitter {
 public:
  explicit AddressJitter(std::uint64_t seed);
  ~AddressJitter();
  AddressJitter(const AddressJitter&) = delete;
  AddressJitter& operator=(const AddressJitter&) = delete;

  /// The bytes to skip before the next buffer; 0 if none lives.
  static std::size_t next_offset();

 private:
  std::mt19937_64 random_;
  AddressJitter* outer_;
};

}  // namespace lockstep
