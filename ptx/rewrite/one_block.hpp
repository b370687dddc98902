#pragma once

#include <lockstep/ptx/kernel.hpp>

namespace lockstep::ptx {

/// The kernel `fused`, whose one block does the work of all the blocks of a launch, one after another. Its
/// one parameter has 32 bits, and reverses their order unless it is 0.
struct OneBlock {
  /// Throws `NotSupported` if the kernel cannot be rewritten.
  explicit OneBlock(const Launch& launch);

  std::string ptx;  ///< without its first three directives
  std::uint32_t threads, shared_bytes;
};

}  // namespace lockstep::ptx
