#pragma once

#include <lockstep/ptx/analysis.hpp>

namespace lockstep::ptx {

/// What the steps do with one allocation, as far as their accesses are bounded.
struct ArrayUse {
  enum class Role {
    state,    ///< a step reads what an earlier one has written
    output,   ///< it is written, and no kernel reads it
    scratch,  ///< each step writes what it reads of it
    table,    ///< it is only read
  };

  const Allocation* allocation;
  Role role = Role::table;
  ByteSet written{};
  Accesses::Bytes carried{};      ///< from one step to the next
  Scalar type = Scalar::opaque;   ///< if all its stores are of one float type
  bool has_unread_bytes = false;  ///< among those written
  bool gives_addresses = false;   ///< the accesses depend on its values
};

/// "state"
const char* word_of(ArrayUse::Role role);

/// `Accesses::likely`; or `Accesses::bounds`, provided that none is unbounded.
using Extent = ByMode<ByteSet> Accesses::*;

/// In the order of their first use.
std::vector<ArrayUse> array_uses(const Analysis& analysis, Extent extent = &Accesses::likely);

}  // namespace lockstep::ptx
