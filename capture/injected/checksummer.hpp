#pragma once

#include <lockstep/capture/injected/checksum.hpp>
#include <lockstep/capture/injected/memory.hpp>

namespace lockstep::record {

/// Appends all that the process has mapped, in order.
void add_mappings(std::vector<AddressRange>& ranges);

/// Sums the program's arrays. The step's context must be current.
class Checksummer {
 public:
  /// Of all that can be read, or of `only` that. Page-locked memory counts if kernels use it. The context
  /// must be idle.
  std::vector<Checksums::Array> of(const Memory& memory, const Region* only = nullptr);
  /// Loads the kernel, which may wait for the GPU.
  void load();
  /// Adds to the three sums at this device address.
  [[nodiscard]] CUresult launch(ChecksumTask task, CUdeviceptr sums, CUstream stream) const;
  void forget(CUcontext context) {
    if (context == context_) *this = {};
  }

 private:
  CUcontext context_ = nullptr;
  CUfunction kernel_ = nullptr;
  CUdeviceptr workspace_ = 0;
  std::size_t workspace_bytes_ = 0;
  std::map<std::uint64_t, Checksums::Sums> latest_;  ///< by number
};

/// The recorder allocates whole blocks of this size, so that the program's small arrays lie as they would.
inline constexpr std::size_t allocator_block_bytes = std::size_t{1} << 21U;

}  // namespace lockstep::record
