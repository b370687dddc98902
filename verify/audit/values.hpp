// Wrong values for memory, chosen by its type, and the comparison of what an operation writes.
#pragma once

#include <lockstep/core/element_type.hpp>

namespace lockstep::audit {

using Bytes = std::vector<std::byte>;

/// An index stays an index under each, or is off by one, and a pointer in a struct stays a pointer.
enum class Poison {
  slight,  ///< floating-point numbers change in their last digits, and nothing else changes
  mild,    ///< every number moves towards zero, or off it
  harsh,   ///< floating-point numbers are huge, of either sign, so that they win a minimum or a maximum
};

/// `bytes` starts `offset` bytes into an array of `type`.
void poison(std::span<std::byte> bytes, std::size_t offset, const ElementType& type, Poison how);

/// Values that scratch might hold, unlike its first ones. Those of a later round are more likely to crash a
/// reader.
inline constexpr int filler_rounds = 3;
void fill(std::span<std::byte> bytes, const ElementType& type, int round);

/// Whether the bytes are equal. If `roughly`, floating-point numbers may be as far apart as sums in two
/// orders.
bool are_alike(std::span<const std::byte> a, std::span<const std::byte> b, const ElementType& type,
               bool roughly);

}  // namespace lockstep::audit
