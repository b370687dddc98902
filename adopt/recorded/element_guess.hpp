#pragma once

#include <span>
#include <string_view>

#include <lockstep/core/element_type.hpp>

namespace lockstep::record {

/// CUDA does not tell what an allocation holds. Bits are compared whatever the guess; a tolerance depends on
/// it.
struct ElementGuess {
  /// From pieces of an allocation of so many `bytes`, each of which starts at a multiple of 8.
  ElementGuess(std::span<const std::string_view> pieces, std::size_t bytes);

  ElementType type = ElementType::of_bytes();
  double scale = 0;  ///< the median size of the numbers that are not 0
};

}  // namespace lockstep::record
