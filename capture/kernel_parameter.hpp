#pragma once

#include <cstddef>

namespace lockstep::capture {

/// Where one argument lies among the bytes of all. CUDA does not tell its type.
struct KernelParameter {
  std::size_t offset = 0, bytes = 0;
};

}  // namespace lockstep::capture
