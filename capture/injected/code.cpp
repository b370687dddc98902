#include <algorithm>
#include <cstring>

#include <elf.h>
#include <fmt/format.h>

#include <lockstep/capture/driver_reads.hpp>
#include <lockstep/capture/injected/code.hpp>
#include <lockstep/core/support/symbols.hpp>

namespace lockstep::record {
namespace {

/// What nvcc registers with the runtime.
struct FatbinWrapper {
  static constexpr std::uint32_t its_magic = 0x4662'43b1;
  std::uint32_t magic, version;
  const void* fatbin;
};

struct FatbinHeader {
  static constexpr std::uint32_t its_magic = 0xba55'ed50;
  std::uint32_t magic;
  std::uint16_t version, header_bytes;
  std::uint64_t bytes;
};

/// Null if the image does not start with its magic number.
template <class Header>
const Header* header_of(const void* image) {
  return std::memcmp(image, &Header::its_magic, sizeof Header::its_magic) == 0
             ? static_cast<const Header*>(image)
             : nullptr;
}

}  // namespace

void Code::add_cubin(std::string_view cubin) {
  Cubin arrival{file_.append(cubin), CubinSymbols(cubin)};
  const std::scoped_lock lock(arrivals_mutex_);
  arrivals_.push_back(std::move(arrival));
}

void Code::end_loading(const void* owner) {
  const std::scoped_lock lock(arrivals_mutex_);
  for (Cubin& cubin : arrivals_) cubins_.emplace_back(std::move(cubin)).owner = owner;
  arrivals_.clear();
}

Blob Code::saved_image(const void* image) const {
  constexpr std::uint64_t most_bytes = std::uint64_t{1} << 26U;  // a library's may have gigabytes
  if (const auto* wrapper = header_of<FatbinWrapper>(image)) image = wrapper->fatbin;
  const char* start = static_cast<const char*>(image);
  if (std::memcmp(start, ELFMAG, SELFMAG) == 0) return {};  // the cubin itself
  const auto* fatbin = header_of<FatbinHeader>(image);
  const std::uint64_t bytes =
      fatbin != nullptr ? fatbin->header_bytes + fatbin->bytes : std::strlen(start) + 1;
  return bytes <= most_bytes ? file_.append({start, bytes}) : Blob();
}

void Code::add_image(const void* owner, const void* image, bool stays) {
  images_[owner] =
      stays || header_of<FatbinWrapper>(image) != nullptr ? Image{image} : Image{nullptr, saved_image(image)};
}

void Code::add_library_kernel(CUkernel kernel, CUlibrary library) {
  set_library(kernel, library);
  library_kernels_.insert(kernel);
}

const void* Code::library_of(const void* handle) const {
  const auto found = libraries_.find(handle);
  return found != libraries_.end() ? found->second : nullptr;
}

std::vector<std::uint64_t> Code::variables_of(const void* owner) const {
  std::vector<std::uint64_t> addresses;
  for (const auto& [address, allocation] : memory_.all()) {
    const std::optional<std::size_t>& module = allocation.region.module;
    if (allocation.owner == owner ||
        (module && (modules_[*module].handle == owner || modules_[*module].library == owner)))
      addresses.push_back(address);
  }
  return addresses;
}

// CUDA will give the same handles to other code.
void Code::unload(const void* owner) {
  images_.erase(owner);
  for (Cubin& cubin : cubins_) cubin.is_bound = cubin.is_bound || cubin.owner == owner;
  for (Loaded& module : modules_) {
    if (module.handle == owner || module.library == owner) module.handle = module.library = nullptr;
  }
  std::erase_if(numbers_,
                [&](const auto& one) { return modules_[kernels_[one.second].module].handle == nullptr; });
  std::erase_if(library_kernels_, [&](const void* kernel) { return library_of(kernel) == owner; });
  std::erase_if(libraries_, [&](const auto& one) { return one.second == owner; });
}

void Code::forget_handles() {
  numbers_.clear();
  for (Loaded& module : modules_) module.handle = module.library = nullptr;
}

std::optional<std::size_t> Code::find(const void* handle) const {
  const auto found = numbers_.find(handle);
  return found != numbers_.end() ? std::optional(found->second) : std::nullopt;
}

std::size_t Code::resolve(CUfunction handle) {
  if (const auto known = find(handle)) return *known;
  CUfunction function = handle;
  if (CUmodule module = nullptr;
      library_kernels_.contains(handle) || cuda::driver().cuFuncGetModule(&module, handle) != CUDA_SUCCESS)
    LOCKSTEP_DRIVER_CALL(cuKernelGetFunction, &function, reinterpret_cast<CUkernel>(handle));
  if (const auto known = find(function)) return numbers_[handle] = *known;
  const char* symbol = capture::symbol_of(function);
  kernels_.push_back({symbol, kernel_name(symbol), capture::parameters_of(function),
                      module_of(function, library_of(handle), symbol)});
  functions_.push_back(function);
  return numbers_[handle] = numbers_[function] = kernels_.size() - 1;
}

std::size_t Code::module_of(CUfunction function, const void* library, std::string_view symbol) {
  CUmodule handle = nullptr;
  LOCKSTEP_DRIVER_CALL(cuFuncGetModule, &handle, function);
  if (const auto known = std::ranges::find(modules_, handle, &Loaded::handle); known != modules_.end())
    return known - modules_.begin();
  if (library == nullptr) library = library_of(handle);
  begin_loading();

  // Code that is compiled at run time has the same names in many cubins.
  const auto rank = [&](const Cubin& cubin) {
    if (cubin.is_bound || !cubin.symbols.functions.contains(symbol)) return 0;
    return cubin.owner == nullptr ? 2 : cubin.owner == handle || cubin.owner == library ? 3 : 1;
  };
  const auto best = std::ranges::max_element(cubins_.rbegin(), cubins_.rend(), {}, rank);
  Cubin* cubin = best != cubins_.rend() && rank(*best) > 0 ? &*best : nullptr;
  const Image image = images_[library != nullptr ? library : handle];
  modules_.push_back({{cubin != nullptr ? cubin->blob : Blob(),
                       image.in_place != nullptr ? saved_image(image.in_place) : image.saved},
                      handle,
                      library,
                      cubin});
  if (cubin == nullptr) return modules_.size() - 1;
  cubin->is_bound = true;
  for (const std::string& name : cubin->symbols.variables) {
    CUdeviceptr address = 0;
    std::size_t bytes = 0;
    if (cuda::driver().cuModuleGetGlobal(&address, &bytes, handle, name.c_str()) == CUDA_SUCCESS && bytes > 0)
      memory_.add({{.kind = Region::Kind::variable,
                    .address = address,
                    .bytes = bytes,
                    .symbol = name,
                    .module = modules_.size() - 1},
                   cuda::current_context()});
  }
  return modules_.size() - 1;
}

void Code::use_in_window(std::size_t kernel, Window& window) {
  Kernel& used = kernels_[kernel];
  for (const auto& [value, attribute] :
       {std::pair{&used.most_shared_bytes, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES},
        {&used.shared_carveout, CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT},
        {&used.allows_large_clusters, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED}})
    recorder_driver().cuFuncGetAttribute(value, attribute, functions_[kernel]);
  const Loaded& module = modules_[used.module];
  if (module.code.cubin.bytes + module.code.portable.bytes == 0)
    window.obstacles.insert(
        fmt::format("the code of '{}' was loaded in a way that the recorder cannot see", used.name));
  if (used.name.starts_with("nccl"))
    window.obstacles.insert("it calls NCCL, whose kernels would wait for ranks that are not there");
  if (module.cubin != nullptr && module.cubin->symbols.uses_heap)
    window.suspects.insert("its kernels call malloc or new, and a recording does not hold the device's heap");
  if (module.cubin != nullptr && module.cubin->symbols.has_virtual_functions)
    window.suspects.insert("its kernels call virtual functions, whose code lies elsewhere in a new process");
}

std::vector<Module> Code::modules_for(const Window& window) const {
  std::vector<Module> modules(modules_.size());
  for (const Operation& operation : window.operations) {
    if (operation.kind != Operation::Kind::kernel) continue;
    const std::size_t index = kernels_[operation.launch.kernel].module;
    modules[index] = modules_[index].code;
  }
  return modules;
}

}  // namespace lockstep::record
