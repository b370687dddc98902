// CUPTI slows graphs even when idle, so a replay has a process of its own. It maps device memory at the old
// addresses. Variables and page-locked memory move, as does the rest if its addresses are taken, and each
// aligned word that points into them is moved too. Copies from the host bring their recorded bytes.
#include <algorithm>

#include <fmt/format.h>

#include <lockstep/adopt/recorded/arena.hpp>
#include <lockstep/adopt/recorded/loaded_window.hpp>
#include <lockstep/adopt/recorded/recorded_code.hpp>
#include <lockstep/capture/nodes.hpp>
#include <lockstep/core/cuda/device.hpp>
#include <lockstep/core/cuda/pinned.hpp>

namespace lockstep::record {
namespace {

using HostMemory = Transfer::Memory;

/// In place of the program's host memory of one kind: what its copies have read, and room for what they
/// write.
class HostData {
 public:
  /// `transfers` are those that will use it.
  HostData(const RecordingFile& file, const Relocation& moved, const std::vector<const Transfer*>& transfers,
           bool is_pinned) {
    constexpr std::uint64_t alignment = 256;
    const auto padded = [](std::uint64_t bytes) { return (bytes / alignment + 1) * alignment; };
    std::uint64_t end = 0;
    for (const Transfer* transfer : transfers)
      end = std::max(end, padded(transfer->to.memory != HostMemory::device ? transfer->bytes() : 0));
    for (const Transfer* transfer : transfers) {
      if (transfer->data.bytes > 0 && places_.try_emplace(transfer->data.offset, end, transfer->data).second)
        end += padded(transfer->data.bytes);
    }
    if (end == 0) return;
    memory_ = is_pinned ? cuda::pinned<char>(end)
                        : std::shared_ptr<char>(new char[end](), std::default_delete<char[]>());
    for (const auto& [offset, place] : places_)
      moved.applied_to(file.bytes_of(place.second)).copy(memory_.get() + place.first, place.second.bytes);
  }

  [[nodiscard]] std::uint64_t sink() const { return reinterpret_cast<std::uintptr_t>(memory_.get()); }
  [[nodiscard]] std::uint64_t source_of(const Transfer& transfer) const {
    return sink() + places_.at(transfer.data.offset).first;
  }

 private:
  std::shared_ptr<char> memory_;
  std::map<std::uint64_t, std::pair<std::uint64_t, Blob>> places_;  ///< by the offset in the file
};

class WindowOnGpu final : public LoadedWindow {
 public:
  explicit WindowOnGpu(std::shared_ptr<const RecordingFile> file) : file_(std::move(file)) {
    for (const Operation& operation : window_.operations) {
      if (operation.kind == Operation::Kind::kernel) load_kernel(operation.launch.kernel);
      if (operation.kind == Operation::Kind::copy)
        require_memory_of(operation.transfer, operation.transfer.from);
      if (operation.kind == Operation::Kind::copy || operation.kind == Operation::Kind::fill)
        require_memory_of(operation.transfer, operation.transfer.to);
    }
    for (const Region& region : window_.regions) {
      if (region.kind == Region::Kind::variable) arena_.place_variable(region, address_of_variable(region));
    }
    for (const Region& region : window_.regions) {
      if (region.kind != Region::Kind::device || region.start.empty()) continue;
      const Range range = WindowOnGpu::range_of(region);
      range.buffer->is_an_allocation = true;
      allocations_[reinterpret_cast<std::uintptr_t>(range.data()) + range.bytes] = range;
    }
    arena_.write_start();
    make_textures();
  }

  [[nodiscard]] std::set<std::string> obstacles() const override { return obstacles_; }

  [[nodiscard]] Range range_of(const Region& region) const override {
    return {std::make_shared<Buffer>(
                Place::device, Buffer::Borrowed{pointer_at(arena_.moved()(region.address)), region.bytes}),
            0, region.bytes};
  }

  void write_end() const override { arena_.write_end(); }

  bool find_unwritten(const std::function<void()>& replay) override { return arena_.find_unwritten(replay); }

  std::optional<Op> bind(const Operation& operation, bool keeps_waits) override {
    if (operation.kind == Operation::Kind::kernel)
      return with_allocations(kernels_.bind(launch_of(operation.launch)));
    const bool is_transfer = operation.kind != Operation::Kind::host_call;
    if (!keeps_waits && operation.site && (!is_transfer || goes_to_sink(operation.transfer)))
      return std::nullopt;
    const auto node = is_transfer ? capture::bind_transfer(launch_of(operation, keeps_waits)) : nullptr;
    if (!keeps_waits || !operation.site) return Op{node->data.name, Captured{node}};
    const Site& site = window_.sites[*operation.site];
    // A copy to pageable memory waits by itself.
    const auto enqueue = [node,
                          waits = operation.waits && operation.transfer.to.memory != HostMemory::pageable,
                          kind = site.kind](CUstream_st* stream) {
      if (node) node->launch(stream);
      if (kind == Site::Kind::host_function)
        LOCKSTEP_CUDA_CHECK(cudaLaunchHostFunc(
            stream, [](void*) {}, nullptr));
      if (waits) LOCKSTEP_CUDA_CHECK(cudaStreamSynchronize(stream));
    };
    return Op{site.describe(), Call({.enqueue = enqueue,
                                     .capturable = false,
                                     .contents = Call::Contents{{}, is_transfer ? 1 : 0},
                                     .why_not_capturable = "the host takes part in it"})};
  }

 private:
  /// The driver knows only the few large mappings that hold them all.
  [[nodiscard]] Op with_allocations(Op kernel) const {
    const auto is_allocated = [&](std::uintptr_t word) {
      const auto next = allocations_.upper_bound(word);
      return next != allocations_.end() && next->first - word <= next->second.bytes;
    };
    for (const std::uintptr_t word : captured_node(kernel)->addresses(is_allocated))
      kernel.reads.push_back(allocations_.upper_bound(word)->second);
    return kernel;
  }

  CUmodule module_of(const Kernel& kernel) {
    CUmodule& module = modules_[kernel.module];
    const Module& code = run_.modules[kernel.module];
    for (const Blob& image : {code.cubin, code.portable}) {
      if (module != nullptr || image.bytes == 0) continue;
      if (replay_driver().cuModuleLoadData(&module, std::string(file_->bytes_of(image)).c_str()) !=
          CUDA_SUCCESS)
        module = nullptr;
      if (module != nullptr) cleanup_.add([module] { replay_driver().cuModuleUnload(module); });
    }
    if (module != nullptr) return module;
    throw EnvironmentError(fmt::format(
        "the recording has no code of '{}' for the {}; it was made on the {} (sm_{}). Build the program "
        "for both, or with PTX, and record it again",
        kernel.name, current_device().name, run_.gpu, run_.compute_capability));
  }

  void load_kernel(std::size_t index) {
    if (infos_.contains(index)) return;
    const Kernel& kernel = run_.kernels[index];
    CUfunction function = nullptr;
    LOCKSTEP_REPLAY_CALL(cuModuleGetFunction, &function, module_of(kernel), kernel.symbol.c_str());
    const auto find_code = [code = code_, index] { return code->kernel(index); };
    if ((infos_[index] = kernels_.info_of(function, find_code))->in_struct.size() != kernel.argument_bytes())
      obstacles_.insert(fmt::format("the code of '{}' takes other arguments than it was given", kernel.name));
    // A GPU that cannot grant one of them refuses the launch that needs it.
    for (const auto& [attribute, value] :
         {std::pair{CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, kernel.most_shared_bytes},
          {CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT, kernel.shared_carveout},
          {CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, kernel.allows_large_clusters}})
      replay_driver().cuFuncSetAttribute(function, attribute, value);
  }

  [[nodiscard]] std::optional<std::uint64_t> address_of_variable(const Region& variable) const {
    if (!variable.module || !modules_.contains(*variable.module)) return std::nullopt;
    CUdeviceptr address = 0;
    std::size_t bytes = 0;
    const CUresult status = cuda::driver().cuModuleGetGlobal(&address, &bytes, modules_.at(*variable.module),
                                                             variable.symbol.c_str());
    return status == CUDA_SUCCESS && bytes == variable.bytes ? std::optional<std::uint64_t>(address)
                                                             : std::nullopt;
  }

  void require_memory_of(const Transfer& transfer, const Transfer::End& end) {
    if (end.memory == HostMemory::device && !arena_.has(end.address, transfer.span_of(end)))
      obstacles_.insert(
          "it copies memory that the recorder has not seen being allocated, such as that of another process "
          "or GPU");
  }

  /// A handle is a small number, which the driver gives out in turn.
  void make_textures() {
    constexpr int most_tries = 4096;
    std::vector<Texture> textures = window_.textures;
    std::ranges::sort(textures, {}, &Texture::handle);
    for (const Texture& texture : textures) {
      std::uint64_t handle = 0;
      for (int tries = 0; handle < texture.handle && tries < most_tries; ++tries)
        handle = make_texture(texture);
      if (handle != texture.handle)
        obstacles_.insert("its texture objects cannot have the same handles in this process");
    }
  }

  std::uint64_t make_texture(const Texture& texture) {
    const CUdeviceptr address = arena_.moved()(texture.address);
    const auto format = static_cast<CUarray_format>(texture.format);
    const auto channels = static_cast<unsigned>(texture.channels);
    CUDA_RESOURCE_DESC resource{texture.height == 0 ? CU_RESOURCE_TYPE_LINEAR : CU_RESOURCE_TYPE_PITCH2D};
    if (texture.height == 0) {
      resource.res.linear = {address, format, channels, texture.width};
    } else {
      resource.res.pitch2D = {address, format, channels, texture.width, texture.height, texture.pitch};
    }
    CUDA_TEXTURE_DESC reading{{static_cast<CUaddress_mode>(texture.address_modes[0]),
                               static_cast<CUaddress_mode>(texture.address_modes[1])},
                              static_cast<CUfilter_mode>(texture.filter_mode),
                              texture.flags};
    std::ranges::copy(texture.border, std::begin(reading.borderColor));
    CUtexObject handle = 0;
    if (replay_driver().cuTexObjectCreate(&handle, &resource, &reading, nullptr) != CUDA_SUCCESS)
      return UINT64_MAX;
    cleanup_.add([handle] { replay_driver().cuTexObjectDestroy(handle); });
    return handle;
  }

  [[nodiscard]] capture::Launch launch_of(const KernelLaunch& launch) const {
    std::string attributes;
    const auto add = [&](CUlaunchAttributeID id, const auto& value) {
      std::array<char, sizeof(CUlaunchAttribute)> bytes{};
      std::memcpy(&bytes[offsetof(CUlaunchAttribute, id)], &id, sizeof id);
      std::memcpy(&bytes[offsetof(CUlaunchAttribute, value)], &value, sizeof value);
      attributes.append(bytes.data(), bytes.size());
    };
    if (launch.cluster[0] != 0) add(CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, launch.cluster);
    if (launch.is_cooperative) add(CU_LAUNCH_ATTRIBUTE_COOPERATIVE, 1);
    if (launch.priority != 0) add(CU_LAUNCH_ATTRIBUTE_PRIORITY, launch.priority);
    const auto& info = infos_.at(launch.kernel);
    capture::Launch moved{.name = info->name,
                          .kernel = info,
                          .form = attributes,
                          .cluster = launch.cluster,
                          .is_cooperative = launch.is_cooperative};
    moved.arguments = arena_.moved().applied_to(launch.arguments, [&](std::size_t at) {
      return moved.may_hold_address(at);
    }) + capture::packed(launch.dimensions);
    return moved;
  }

  [[nodiscard]] bool goes_to_sink(const Transfer& transfer) const {
    return transfer.to.memory == HostMemory::pageable ||
           (transfer.to.memory == HostMemory::pinned &&
            !arena_.has(transfer.to.address, transfer.span_of(transfer.to)));
  }

  /// Without waits, pageable memory becomes page-locked, which a graph can copy from.
  const HostData& host_data(HostMemory kind, bool keeps_waits) {
    const std::pair key(kind, kind == HostMemory::pinned || !keeps_waits);
    if (const auto known = host_data_.find(key); known != host_data_.end()) return known->second;
    std::vector<const Transfer*> transfers;
    for (const Operation& operation : window_.operations) {
      if (operation.transfer.from.memory == kind || operation.transfer.to.memory == kind)
        transfers.push_back(&operation.transfer);
    }
    return host_data_.try_emplace(key, *file_, arena_.moved(), transfers, key.second).first->second;
  }

  capture::Launch launch_of(const Operation& operation, bool keeps_waits) {
    const Transfer& transfer = operation.transfer;
    const auto in_arena = [&](Transfer::End end) {
      return Transfer::End{end.memory, arena_.moved()(end.address), end.pitch, end.slice_rows};
    };
    const auto without_gaps = [&](HostMemory kind, std::uint64_t address) {
      return Transfer::End{kind, address, transfer.width, transfer.height};
    };
    const Transfer::End to =
        goes_to_sink(transfer)
            ? without_gaps(transfer.to.memory, host_data(transfer.to.memory, keeps_waits).sink())
            : in_arena(transfer.to);
    if (operation.kind == Operation::Kind::fill)
      return capture::launch_of(
          CUDA_MEMSET_NODE_PARAMS{to.address, to.pitch, transfer.value, transfer.value_bytes,
                                  transfer.width / transfer.value_bytes, transfer.height});
    const HostMemory source = transfer.from.memory;
    const Transfer::End from = source == HostMemory::device
                                   ? in_arena(transfer.from)
                                   : without_gaps(source, host_data(source, keeps_waits).source_of(transfer));
    const auto type_of = [](const Transfer::End& end) {
      return end.memory == HostMemory::device ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_HOST;
    };
    return capture::launch_of(CUDA_MEMCPY3D{.srcMemoryType = type_of(from),
                                            .srcHost = pointer_at(from.address),
                                            .srcDevice = from.address,
                                            .srcPitch = from.pitch,
                                            .srcHeight = from.slice_rows,
                                            .dstMemoryType = type_of(to),
                                            .dstHost = pointer_at(to.address),
                                            .dstDevice = to.address,
                                            .dstPitch = to.pitch,
                                            .dstHeight = to.slice_rows,
                                            .WidthInBytes = transfer.width,
                                            .Height = transfer.height,
                                            .Depth = transfer.depth});
  }

  std::shared_ptr<const RecordingFile> file_;
  const RecordedRun& run_ = file_->run();
  const Window& window_ = run_.window;
  Arena arena_{*file_};
  Cleanup cleanup_;
  std::map<std::size_t, CUmodule> modules_;
  std::shared_ptr<RecordedCode> code_ =
      std::make_shared<RecordedCode>(file_, current_device().compute_capability);
  std::map<std::uintptr_t, Range> allocations_;  ///< by their ends
  capture::KernelTable kernels_;
  std::map<std::size_t, std::shared_ptr<const capture::KernelInfo>> infos_;  ///< by the recording's numbers
  std::map<std::pair<HostMemory, bool>, HostData> host_data_;  ///< by the kind, and if it is pinned here
  std::set<std::string> obstacles_;
};

}  // namespace

std::shared_ptr<LoadedWindow> LoadedWindow::load(std::shared_ptr<const RecordingFile> file) {
  LOCKSTEP_CUDA_CHECK(cudaFree(nullptr));  // so that the driver finds a context
  return std::make_shared<WindowOnGpu>(std::move(file));
}

}  // namespace lockstep::record
