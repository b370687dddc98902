// CUDA's driver gives addresses as integers.
#pragma once

#include <cstddef>
#include <cstdint>

namespace lockstep {

template <class T>
std::uint64_t address_of(const T* pointer) {
  return reinterpret_cast<std::uintptr_t>(pointer);
}

template <class T = std::byte>
T* pointer_at(std::uint64_t address) {
  return reinterpret_cast<T*>(address);  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace lockstep
