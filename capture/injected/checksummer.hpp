#pragma once

#include <lockstep/capture/injected/memory.hpp>

namespace lockstep::record {

/// Sums the program's arrays on the GPU. The step's context must be current and idle.
class Checksummer {
 public:
  /// Of all that can be read, or of `only` that. Page-locked memory is left out, since it is the host's.
  std::vector<Checksums::Array> of(const Memory& memory, const Region* only = nullptr);
  void forget(CUcontext context) {
    if (context == context_) *this = {};
  }

 private:
  void prepare(std::size_t bytes);

  CUcontext context_ = nullptr;
  CUfunction kernel_ = nullptr;
  CUdeviceptr workspace_ = 0;
  std::size_t workspace_bytes_ = 0;
  std::map<std::uint64_t, Checksums::Sums> latest_;  ///< by number
};

}  // namespace lockstep::record
