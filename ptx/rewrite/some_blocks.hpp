#pragma once

#include <lockstep/ptx/kernel.hpp>

namespace lockstep::ptx {

/// The kernel `fused`, whose blocks do the work of some consecutive blocks of a launch.
struct SomeBlocks {
  /// Throws `NotSupported` if the kernel cannot be rewritten.
  explicit SomeBlocks(const Launch& launch);

  std::string ptx;  ///< without its first three directives
  std::uint32_t threads, shared_bytes;
  /// Its one parameter. Set the first word to the index of the first block.
  std::vector<std::uint64_t> arguments{0};
};

}  // namespace lockstep::ptx
