// What `Launch::form` holds for a copy and for a fill.
#pragma once

#include <lockstep/capture/launch.hpp>

namespace lockstep::capture {

/// The source or the destination of a copy.
struct CopyEnd {
  static constexpr std::uint64_t array_type = 3;
  std::uint64_t type, memory;  ///< a CUmemorytype and a cudaMemoryType
  std::uint64_t x = 0, y = 0, z = 0, pitch = 0, height = 0;

  [[nodiscard]] bool is_on_host() const { return type == 1 || memory == 1; }
};

/// CUDA updates only copies of one dimension. So those have only the types here, and the others everything.
struct CopyForm {
  CopyEnd from, to;
  std::uint64_t height = 1, depth = 1;
  CopyArguments fixed{};
};

struct FillForm {
  std::uint64_t element_bytes, width, height;  ///< CUDA may refuse an update that changes the size
  std::uint64_t pitch = 0;
  FillArguments fixed{};  ///< for several rows, which it does not update
};

}  // namespace lockstep::capture
