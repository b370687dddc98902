#include <array>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <lockstep/core/captured_node.hpp>
#include <lockstep/core/cuda/captured_nodes.hpp>
#include <lockstep/core/cuda/driver.hpp>
#include <lockstep/core/error.hpp>
#include <lockstep/core/support/text.hpp>

namespace lockstep::cuda {
namespace {

template <class... T>
std::string words(T... values) {
  const std::array all{static_cast<std::uint64_t>(values)...};
  return {reinterpret_cast<const char*>(all.data()), sizeof all};
}

/// The source or the destination of a copy.
struct CopyEnd {
  CopyEnd(CUmemorytype type, const void* host, CUdeviceptr device, CUarray array, std::size_t offset)
      : address(offset + (type == CU_MEMORYTYPE_HOST    ? reinterpret_cast<std::uintptr_t>(host)
                          : type == CU_MEMORYTYPE_ARRAY ? reinterpret_cast<std::uintptr_t>(array)
                                                        : device)) {
    if (type == CU_MEMORYTYPE_DEVICE || type == CU_MEMORYTYPE_ARRAY) return;
    cudaPointerAttributes attributes{};
    LOCKSTEP_CUDA_CHECK(cudaPointerGetAttributes(&attributes, data()));
    memory = attributes.type;
  }

  // NOLINTNEXTLINE(performance-no-int-to-ptr): the driver gives addresses as integers
  [[nodiscard]] const std::byte* data() const { return reinterpret_cast<const std::byte*>(address); }

  std::uintptr_t address;
  cudaMemoryType memory = cudaMemoryTypeDevice;
};

class CapturedCopy final : public CapturedNode {
 public:
  explicit CapturedCopy(const CUDA_MEMCPY3D& copy)
      : copy_(copy),
        from_(copy.srcMemoryType, copy.srcHost, copy.srcDevice, copy.srcArray, copy.srcXInBytes),
        to_(copy.dstMemoryType, copy.dstHost, copy.dstDevice, copy.dstArray, copy.dstXInBytes),
        is_linear_(copy.Height == 1 && copy.Depth == 1 &&
                   copy.srcY + copy.srcZ + copy.dstY + copy.dstZ == 0 &&
                   copy.srcMemoryType != CU_MEMORYTYPE_ARRAY && copy.dstMemoryType != CU_MEMORYTYPE_ARRAY) {
    if (from_.memory == cudaMemoryTypeUnregistered || to_.memory == cudaMemoryTypeUnregistered) {
      throw NotSupported(fmt::format(
          "it has a memcpy node of {} {} pageable host memory, which a graph would touch long after the step "
          "has returned; keep the value on the device, or pass it as an argument of a kernel",
          in_bytes(static_cast<double>(copy.WidthInBytes * copy.Height * copy.Depth)),
          from_.memory == cudaMemoryTypeUnregistered ? "from" : "to"));
    }
    if (from_.memory == cudaMemoryTypeHost) {
      host_source = {
          from_.data() + (copy.srcZ * copy.srcHeight + copy.srcY) * copy.srcPitch,
          ((copy.Depth - 1) * copy.srcHeight + copy.Height - 1) * copy.srcPitch + copy.WidthInBytes};
    }
    arguments = words(from_.address, to_.address, copy.WidthInBytes);
    form = "copy" + words(copy.srcMemoryType, copy.dstMemoryType, from_.memory, to_.memory);
    if (!is_linear_) {  // CUDA patches only copies of one dimension
      form += arguments + words(copy.Height, copy.Depth, copy.srcY, copy.srcZ, copy.srcPitch, copy.srcHeight,
                                copy.dstY, copy.dstZ, copy.dstPitch, copy.dstHeight);
    }
  }

  void launch(CUstream_st* stream) const override {
    if (!is_linear_) return LOCKSTEP_DRIVER_CALL(cuMemcpy3DAsync, &copy_, stream);
    LOCKSTEP_CUDA_CHECK(cudaMemcpyAsync(const_cast<std::byte*>(to_.data()), from_.data(), copy_.WidthInBytes,
                                        cudaMemcpyDefault, stream));
  }

  CUgraphNode add_to(CUgraph graph, std::span<const CUgraphNode> after) const override {
    CUgraphNode node = nullptr;
    LOCKSTEP_DRIVER_CALL(cuGraphAddMemcpyNode, &node, graph, after.data(), after.size(), &copy_,
                         current_context());
    return node;
  }

  void patch(CUgraphExec exec, CUgraphNode node) const override {
    LOCKSTEP_DRIVER_CALL(cuGraphExecMemcpyNodeSetParams, exec, node, &copy_, current_context());
  }

  [[nodiscard]] std::vector<std::string> changes_since(const CapturedNode& earlier) const override {
    return {fmt::format("it copies {}, and copied {}", describe(),
                        dynamic_cast<const CapturedCopy&>(earlier).describe())};
  }

 private:
  [[nodiscard]] std::string describe() const {
    return fmt::format("{} bytes from {:#x} to {:#x}", copy_.WidthInBytes, from_.address, to_.address);
  }

  CUDA_MEMCPY3D copy_;
  CopyEnd from_, to_;
  bool is_linear_;
};

class CapturedFill final : public CapturedNode {
 public:
  explicit CapturedFill(const CUDA_MEMSET_NODE_PARAMS& fill) : fill_(fill) {
    arguments = words(fill.dst, fill.value);
    // CUDA may refuse a patch that changes the size.
    form = "fill" + words(fill.elementSize, fill.width, fill.height);
    if (fill.height > 1) form += arguments + words(fill.pitch);
  }

  void launch(CUstream_st* stream) const override {
    const auto set = [&](auto line, auto rectangle) {
      check_driver(fill_.height > 1
                       ? rectangle(fill_.dst, fill_.pitch, fill_.value, fill_.width, fill_.height, stream)
                       : line(fill_.dst, fill_.value, fill_.width, stream),
                   "cuMemsetAsync");
    };
    const Driver& api = driver();
    if (fill_.elementSize == 1) return set(api.cuMemsetD8Async, api.cuMemsetD2D8Async);
    if (fill_.elementSize == 2) return set(api.cuMemsetD16Async, api.cuMemsetD2D16Async);
    set(api.cuMemsetD32Async, api.cuMemsetD2D32Async);
  }

  CUgraphNode add_to(CUgraph graph, std::span<const CUgraphNode> after) const override {
    CUgraphNode node = nullptr;
    LOCKSTEP_DRIVER_CALL(cuGraphAddMemsetNode, &node, graph, after.data(), after.size(), &fill_,
                         current_context());
    return node;
  }

  void patch(CUgraphExec exec, CUgraphNode node) const override {
    LOCKSTEP_DRIVER_CALL(cuGraphExecMemsetNodeSetParams, exec, node, &fill_, current_context());
  }

  [[nodiscard]] std::vector<std::string> changes_since(const CapturedNode& earlier) const override {
    const CUDA_MEMSET_NODE_PARAMS& before = dynamic_cast<const CapturedFill&>(earlier).fill_;
    return {fmt::format("it writes {} at {:#x}, and wrote {} at {:#x}", fill_.value, fill_.dst, before.value,
                        before.dst)};
  }

 private:
  CUDA_MEMSET_NODE_PARAMS fill_;
};

}  // namespace

Op read_copy(cudaGraphNode_t node) {
  CUDA_MEMCPY3D copy{};
  LOCKSTEP_DRIVER_CALL(cuGraphMemcpyNodeGetParams, node, &copy);
  return {"memcpy", Captured{std::make_shared<CapturedCopy>(copy)}};
}

Op read_fill(cudaGraphNode_t node) {
  CUDA_MEMSET_NODE_PARAMS fill{};
  LOCKSTEP_DRIVER_CALL(cuGraphMemsetNodeGetParams, node, &fill);
  return {"memset", Captured{std::make_shared<CapturedFill>(fill)}};
}

}  // namespace lockstep::cuda
