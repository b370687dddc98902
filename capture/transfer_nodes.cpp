
#include <tuple>

#include <fmt/format.h>

#include <lockstep/capture/nodes.hpp>
#include <lockstep/capture/transfer_forms.hpp>
#include <lockstep/core/cuda/driver.hpp>
#include <lockstep/core/error.hpp>
#include <lockstep/core/support/address.hpp>
#include <lockstep/core/support/text.hpp>

namespace lockstep::capture {
namespace {

static_assert(CopyEnd::array_type == CU_MEMORYTYPE_ARRAY);

std::uint64_t base_of(CUmemorytype type, const void* host, CUdeviceptr device, CUarray array) {
  if (type == CU_MEMORYTYPE_ARRAY) return reinterpret_cast<std::uintptr_t>(array);
  return type == CU_MEMORYTYPE_HOST ? reinterpret_cast<std::uintptr_t>(host) : device;
}

std::uint64_t memory_at(CUmemorytype type, std::uint64_t address) {
  if (type == CU_MEMORYTYPE_DEVICE || type == CU_MEMORYTYPE_ARRAY) return cudaMemoryTypeDevice;
  cudaPointerAttributes attributes{};
  LOCKSTEP_CUDA_CHECK(cudaPointerGetAttributes(&attributes, pointer_at(address)));
  return attributes.type;
}

class CopyNode final : public LaunchNode {
 public:
  explicit CopyNode(Launch launch) : LaunchNode(std::move(launch)) {
    const auto [from, to, height, depth, fixed] = unpacked<CopyForm>(data.form);
    const auto own = unpacked<CopyArguments>(data.arguments);
    is_linear_ = fixed.bytes == 0;
    const auto members_of = [&](const CopyEnd& end, std::uint64_t address) {
      // Of the three members for an address, CUDA reads the one that the type names.
      return std::tuple(end.x, end.y, end.z, static_cast<CUmemorytype>(end.type), pointer_at(address - end.x),
                        address - end.x, pointer_at<CUarray_st>(address - end.x),
                        is_linear_ ? own.bytes : end.pitch, is_linear_ ? 1 : end.height);
    };
    CUDA_MEMCPY3D& c = copy_ = {.WidthInBytes = own.bytes, .Height = height, .Depth = depth};
    std::tie(c.srcXInBytes, c.srcY, c.srcZ, c.srcMemoryType, c.srcHost, c.srcDevice, c.srcArray, c.srcPitch,
             c.srcHeight) = members_of(from, own.from);
    std::tie(c.dstXInBytes, c.dstY, c.dstZ, c.dstMemoryType, c.dstHost, c.dstDevice, c.dstArray, c.dstPitch,
             c.dstHeight) = members_of(to, own.to);
    if (from.memory == cudaMemoryTypeHost)
      host_source = {pointer_at(own.from) + (from.z * from.height + from.y) * from.pitch,
                     ((depth - 1) * from.height + height - 1) * from.pitch + own.bytes};
  }

  void launch(CUstream_st* stream) const override {
    if (!is_linear_) return LOCKSTEP_DRIVER_CALL(cuMemcpy3DAsync, &copy_, stream);
    LOCKSTEP_CUDA_CHECK(
        cudaMemcpyAsync(copy_.dstHost, copy_.srcHost, copy_.WidthInBytes, cudaMemcpyDefault, stream));
  }

  CUgraphNode add_to(CUgraph graph, std::span<const CUgraphNode> after) const override {
    CUgraphNode node = nullptr;
    LOCKSTEP_DRIVER_CALL(cuGraphAddMemcpyNode, &node, graph, after.data(), after.size(), &copy_,
                         cuda::current_context());
    return node;
  }

  void patch(CUgraphExec exec, CUgraphNode node) const override {
    LOCKSTEP_DRIVER_CALL(cuGraphExecMemcpyNodeSetParams, exec, node, &copy_, cuda::current_context());
  }

 private:
  CUDA_MEMCPY3D copy_{};
  bool is_linear_;
};

class FillNode final : public LaunchNode {
 public:
  explicit FillNode(Launch launch) : LaunchNode(std::move(launch)) {
    const auto shape = unpacked<FillForm>(data.form);
    const auto own = unpacked<FillArguments>(data.arguments);
    fill_ = {own.to,
             shape.pitch,
             static_cast<unsigned>(own.value),
             static_cast<unsigned>(shape.element_bytes),
             shape.width,
             shape.height};
  }

  void launch(CUstream_st* stream) const override {
    const auto set = [&](auto line, auto rectangle) {
      cuda::check_driver(
          fill_.height > 1 ? rectangle(fill_.dst, fill_.pitch, fill_.value, fill_.width, fill_.height, stream)
                           : line(fill_.dst, fill_.value, fill_.width, stream),
          "cuMemsetAsync");
    };
    const cuda::Driver& api = cuda::driver();
    if (fill_.elementSize == 1) return set(api.cuMemsetD8Async, api.cuMemsetD2D8Async);
    if (fill_.elementSize == 2) return set(api.cuMemsetD16Async, api.cuMemsetD2D16Async);
    set(api.cuMemsetD32Async, api.cuMemsetD2D32Async);
  }

  CUgraphNode add_to(CUgraph graph, std::span<const CUgraphNode> after) const override {
    CUgraphNode node = nullptr;
    LOCKSTEP_DRIVER_CALL(cuGraphAddMemsetNode, &node, graph, after.data(), after.size(), &fill_,
                         cuda::current_context());
    return node;
  }

  void patch(CUgraphExec exec, CUgraphNode node) const override {
    LOCKSTEP_DRIVER_CALL(cuGraphExecMemsetNodeSetParams, exec, node, &fill_, cuda::current_context());
  }

 private:
  CUDA_MEMSET_NODE_PARAMS fill_{};
};

}  // namespace

Launch launch_of(const CUDA_MEMCPY3D& copy) {
  const CopyArguments own{
      base_of(copy.srcMemoryType, copy.srcHost, copy.srcDevice, copy.srcArray) + copy.srcXInBytes,
      base_of(copy.dstMemoryType, copy.dstHost, copy.dstDevice, copy.dstArray) + copy.dstXInBytes,
      copy.WidthInBytes};
  CopyForm form{{copy.srcMemoryType, memory_at(copy.srcMemoryType, own.from)},
                {copy.dstMemoryType, memory_at(copy.dstMemoryType, own.to)}};
  if (copy.Height != 1 || copy.Depth != 1 || copy.srcY + copy.srcZ + copy.dstY + copy.dstZ != 0 ||
      copy.srcMemoryType == CU_MEMORYTYPE_ARRAY || copy.dstMemoryType == CU_MEMORYTYPE_ARRAY) {
    form = {
        {form.from.type, form.from.memory, copy.srcXInBytes, copy.srcY, copy.srcZ, copy.srcPitch,
         copy.srcHeight},
        {form.to.type, form.to.memory, copy.dstXInBytes, copy.dstY, copy.dstZ, copy.dstPitch, copy.dstHeight},
        copy.Height,
        copy.Depth,
        own};
  }
  return {.kind = Launch::Kind::copy, .name = "memcpy", .form = packed(form), .arguments = packed(own)};
}

Launch read_copy(cudaGraphNode_t node) {
  CUDA_MEMCPY3D copy{};
  LOCKSTEP_DRIVER_CALL(cuGraphMemcpyNodeGetParams, node, &copy);
  Launch launch = launch_of(copy);
  const auto form = unpacked<CopyForm>(launch.form);
  if (form.from.memory == cudaMemoryTypeUnregistered || form.to.memory == cudaMemoryTypeUnregistered) {
    throw NotSupported(fmt::format(
        "it has a memcpy node of {} {} pageable host memory, which a graph would touch long after the step "
        "has returned; keep the value on the device, or pass it as an argument of a kernel",
        in_bytes(static_cast<double>(copy.WidthInBytes * copy.Height * copy.Depth)),
        form.from.memory == cudaMemoryTypeUnregistered ? "from" : "to"));
  }
  return launch;
}

Launch launch_of(const CUDA_MEMSET_NODE_PARAMS& fill) {
  const FillArguments own{fill.dst, fill.value};
  FillForm form{fill.elementSize, fill.width, fill.height};
  if (fill.height > 1) form = {fill.elementSize, fill.width, fill.height, fill.pitch, own};
  return {.kind = Launch::Kind::fill, .name = "memset", .form = packed(form), .arguments = packed(own)};
}

Launch read_fill(cudaGraphNode_t node) {
  CUDA_MEMSET_NODE_PARAMS fill{};
  LOCKSTEP_DRIVER_CALL(cuGraphMemsetNodeGetParams, node, &fill);
  return launch_of(fill);
}

std::shared_ptr<const LaunchNode> bind_transfer(Launch launch) {
  if (launch.kind == Launch::Kind::copy) return std::make_shared<CopyNode>(std::move(launch));
  return std::make_shared<FillNode>(std::move(launch));
}

}  // namespace lockstep::capture
