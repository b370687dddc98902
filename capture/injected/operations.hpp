// The driver's descriptions of work, as operations.
#pragma once

#include <span>

#include <lockstep/capture/injected/code.hpp>

namespace lockstep::record {

/// Fills `launch` anew, and keeps its storage.
void read_launch(const CUDA_KERNEL_NODE_PARAMS& params, std::span<const CUlaunchAttribute> attributes,
                 Code& code, KernelLaunch& launch);
/// Nothing if it touches a CUDA array.
std::optional<Operation> operation_of(const CUDA_MEMCPY3D& copy, const Memory& memory);
Operation operation_of(const CUDA_MEMSET_NODE_PARAMS& fill, const Memory& memory);
/// Likewise.
std::optional<Texture> texture_of(CUtexObject handle, const CUDA_RESOURCE_DESC& resource,
                                  const CUDA_TEXTURE_DESC& texture);

inline constexpr const char* uses_arrays = "it uses CUDA arrays, which a recording does not hold";

}  // namespace lockstep::record
