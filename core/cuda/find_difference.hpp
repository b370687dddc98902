#pragma once

#include <cstdint>

#include <lockstep/core/kernel.hpp>

namespace lockstep {

/// Sets `differs` if element i of the two arrays does.
template <class T>
struct FindDifference {
  const T* a;
  const T* b;
  std::byte* differs;

  LOCKSTEP_HD void operator()(std::int64_t i) const {
    if (a[i] != b[i]) *differs = std::byte{1};
  }
};

}  // namespace lockstep
