#pragma once

#include <lockstep/core/kernel.hpp>

namespace lockstep::audit {

/// Notes which of some bytes no longer have their first values.
struct ByteWatch {
  struct Byte {
    const volatile std::byte* address;
    std::byte first;
    bool has_changed;
  };

  Byte* bytes;
  bool is_first;  ///< it only reads those values

  LOCKSTEP_HD void operator()(std::int64_t i) const {
    if (is_first) bytes[i].first = *bytes[i].address;
    if (*bytes[i].address != bytes[i].first) bytes[i].has_changed = true;
  }
};

}  // namespace lockstep::audit
