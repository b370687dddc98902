#include <lockstep/capture/driver_reads.hpp>
#include <lockstep/capture/injected/operations.hpp>

namespace lockstep::record {

// The other attributes change no result. Without programmatic launch, a kernel just starts later.
void read_launch(const CUDA_KERNEL_NODE_PARAMS& params, std::span<const CUlaunchAttribute> attributes,
                 Code& code, KernelLaunch& launch) {
  launch = {code.resolve(params.func != nullptr ? params.func : reinterpret_cast<CUfunction>(params.kern)),
            {params.gridDimX, params.gridDimY, params.gridDimZ, params.blockDimX, params.blockDimY,
             params.blockDimZ, params.sharedMemBytes},
            std::move(launch.arguments)};
  capture::pack_arguments(code.kernels()[launch.kernel].parameters, params.kernelParams, params.extra,
                          launch.arguments);
  for (const auto& [id, padding, value] : attributes) {
    if (id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION)
      launch.cluster = {value.clusterDim.x, value.clusterDim.y, value.clusterDim.z};
    if (id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE) launch.is_cooperative = value.cooperative != 0;
    if (id == CU_LAUNCH_ATTRIBUTE_PRIORITY) launch.priority = value.priority;
  }
}

std::optional<Operation> operation_of(const CUDA_MEMCPY3D& copy, const Memory& memory) {
  if (copy.srcMemoryType == CU_MEMORYTYPE_ARRAY || copy.dstMemoryType == CU_MEMORYTYPE_ARRAY)
    return std::nullopt;
  const bool is_linear = copy.Height == 1 && copy.Depth == 1;
  const auto end = [&](CUmemorytype type, const void* host, CUdeviceptr device, std::uint64_t x,
                       std::uint64_t y, std::uint64_t z, std::uint64_t pitch, std::uint64_t rows) {
    const std::uint64_t address =
        (type == CU_MEMORYTYPE_HOST ? address_of(host) : device) + (z * rows + y) * pitch + x;
    return Transfer::End{memory.kind_at(address), address, is_linear ? copy.WidthInBytes : pitch,
                         copy.Depth == 1 ? copy.Height : rows};
  };
  return Operation{.kind = Operation::Kind::copy,
                   .transfer = {end(copy.srcMemoryType, copy.srcHost, copy.srcDevice, copy.srcXInBytes,
                                    copy.srcY, copy.srcZ, copy.srcPitch, copy.srcHeight),
                                end(copy.dstMemoryType, copy.dstHost, copy.dstDevice, copy.dstXInBytes,
                                    copy.dstY, copy.dstZ, copy.dstPitch, copy.dstHeight),
                                copy.WidthInBytes, copy.Height, copy.Depth}};
}

Operation operation_of(const CUDA_MEMSET_NODE_PARAMS& fill, const Memory& memory) {
  const std::uint64_t width = fill.width * fill.elementSize;
  return {.kind = Operation::Kind::fill,
          .transfer = {
              .to = {memory.kind_at(fill.dst), fill.dst, fill.height == 1 ? width : fill.pitch, fill.height},
              .width = width,
              .height = fill.height,
              .value = fill.value,
              .value_bytes = fill.elementSize}};
}

std::optional<Texture> texture_of(CUtexObject handle, const CUDA_RESOURCE_DESC& resource,
                                  const CUDA_TEXTURE_DESC& texture) {
  Texture read;
  if (const auto& line = resource.res.linear; resource.resType == CU_RESOURCE_TYPE_LINEAR) {
    read = {handle, line.devPtr, line.format, line.numChannels, line.sizeInBytes};
  } else if (const auto& plane = resource.res.pitch2D; resource.resType == CU_RESOURCE_TYPE_PITCH2D) {
    read = {handle,      plane.devPtr, plane.format,      plane.numChannels,
            plane.width, plane.height, plane.pitchInBytes};
  } else {
    return std::nullopt;
  }
  read.address_modes = {texture.addressMode[0], texture.addressMode[1]};
  read.filter_mode = texture.filterMode;
  read.flags = texture.flags;
  read.border = std::to_array(texture.borderColor);
  return read;
}

}  // namespace lockstep::record
