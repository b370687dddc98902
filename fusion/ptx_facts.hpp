// What the linked code of a fused kernel does that fusion cannot allow.
#pragma once

#include <string>

namespace lockstep::fusion {

struct PtxFacts {
  std::size_t bytes = 0;
  std::size_t local_bytes = 0;  ///< of arrays, and not of spilled registers
  /// A `__device__` or `__constant__` variable, of which it would have a copy of its own.
  bool uses_variables = false;
  bool uses_block_index = false;  ///< in a functor, whose blocks are not those of its own launch
};

/// It marks the one instruction by which the generated code reads its block index.
inline constexpr const char* own_block_index = "own_block_index";

PtxFacts facts_of(const std::string& ptx);

}  // namespace lockstep::fusion
