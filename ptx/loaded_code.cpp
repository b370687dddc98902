#include <filesystem>

#include <boost/interprocess/file_mapping.hpp>
#include <boost/interprocess/mapped_region.hpp>
#include <link.h>

#include <lockstep/core/cuda/device.hpp>
#include <lockstep/core/error.hpp>
#include <lockstep/ptx/code/fatbin.hpp>
#include <lockstep/ptx/code/tokens.hpp>
#include <lockstep/ptx/loaded_code.hpp>

namespace lockstep::ptx {
namespace {

std::vector<std::string> loaded_files() {
  std::vector<std::string> paths;
  dl_iterate_phdr(
      [](dl_phdr_info* info, std::size_t /*size*/, void* to) {
        static_cast<std::vector<std::string>*>(to)->emplace_back(*info->dlpi_name != '\0' ? info->dlpi_name
                                                                                          : "/proc/self/exe");
        return 0;
      },
      &paths);
  // Reading theirs would take seconds, for kernels that cannot be followed.
  std::erase_if(paths, [](const std::string& path) {
    const std::string name = std::filesystem::path(path).filename();
    return std::ranges::any_of(
        std::array{"libcublas", "libcuda.", "libcudnn", "libcufft", "libcupti", "libcurand", "libcusolver",
                   "libcusparse", "libcutensor", "libnccl", "libnpp", "libnvidia", "libnvJit", "libnvrtc"},
        [&](const char* prefix) { return name.starts_with(prefix); });
  });
  return paths;
}

std::vector<std::string> entries_of(const PackedPtx& packed) try {
  constexpr std::string_view directive = ".entry ";
  const std::string text = packed.text();
  std::vector<std::string> symbols;
  for (std::size_t at = 0; (at = text.find(directive, at)) != std::string::npos;)
    symbols.emplace_back(Tokens(std::string_view(text).substr(at += directive.size())).next());
  return symbols;
} catch (const NotSupported&) {
  return {};
}

/// Relocatable code puts the name of its file before that of a static kernel.
std::string without_file(const std::string& symbol) {
  const std::size_t own = symbol.starts_with("__nv_static_") ? symbol.find("__Z") : std::string::npos;
  return own != std::string::npos ? symbol.substr(own + 1) : symbol;
}

/// The PTX of one program or library.
class CodeFile {
 public:
  CodeFile(const std::string& path, int capability) {
    namespace mapping = boost::interprocess;
    constexpr std::size_t most_bytes = std::size_t{1} << 28U;  // a framework may have gigabytes
    try {
      region_ =
          mapping::mapped_region(mapping::file_mapping(path.c_str(), mapping::read_only), mapping::read_only);
    } catch (const mapping::interprocess_exception&) {
      return;  // it is the kernel's own, or has been deleted
    }
    const std::string_view bytes(static_cast<const char*>(region_.get_address()), region_.get_size());
    std::size_t text_bytes = 0;
    for (const char* section : {".nv_fatbin", "__nv_relfatbin"}) {
      for (const PackedPtx& one : ptx_in_fatbins(elf_section(bytes, section), capability))
        text_bytes += packed_.emplace_back(one).ptx.unpacked_bytes;
    }
    if (text_bytes > most_bytes) packed_.clear();
    for (std::size_t i = 0; i < packed_.size(); ++i) {
      for (const std::string& symbol : entries_of(packed_[i]))
        places_.emplace(without_file(symbol), std::pair(i, symbol));
    }
  }

  void add_kernels_named(const std::string& symbol, std::vector<std::shared_ptr<const Kernel>>& to) {
    for (auto [place, end] = places_.equal_range(without_file(symbol)); place != end; ++place) {
      const auto& [index, own_symbol] = place->second;
      try {
        if (!modules_.contains(index))
          modules_[index] =
              std::make_shared<const Module>(packed_[index].text(), packed_[index].cubin.unpacked());
        to.push_back(Kernel::read(modules_.at(index), own_symbol));
      } catch (const NotSupported& reason) {
        to.push_back(Kernel::unknown(reason.what()));
      }
    }
  }

 private:
  boost::interprocess::mapped_region region_;
  std::vector<PackedPtx> packed_;
  std::unordered_multimap<std::string, std::pair<std::size_t, std::string>> places_;
  std::map<std::size_t, std::shared_ptr<const Module>> modules_;
};

}  // namespace

int current_capability() {
  thread_local std::map<int, int> by_device;
  const int index = current_device_index();
  if (!by_device.contains(index)) {
    const std::vector<Device> devices = visible_devices();
    by_device[index] = index < std::ssize(devices) ? devices[index].compute_capability : 0;
  }
  return by_device[index];
}

std::shared_ptr<const Kernel> kernel_in_process(const std::string& symbol, int capability) {
  static std::mutex mutex;
  static std::map<std::pair<std::string, int>, CodeFile> files;
  static std::map<std::pair<std::string, int>, std::shared_ptr<const Kernel>> kernels;
  const std::scoped_lock lock(mutex);
  std::shared_ptr<const Kernel>& known = kernels[{symbol, capability}];
  if (known) return known;
  std::vector<std::shared_ptr<const Kernel>> found;
  for (const std::string& path : loaded_files())
    files.try_emplace({path, capability}, path, capability).first->second.add_kernels_named(symbol, found);
  if (found.empty()) return known = Kernel::unknown(lacks_ptx);
  // A template has a copy in each file that uses it.
  const bool agree = std::ranges::all_of(found, [&](const auto& other) { return other->is_like(*found[0]); });
  if (!agree) return known = Kernel::unknown("several kernels have its name, and their code differs");
  Kernel first = *found[0];
  if (std::ranges::any_of(found, [&](const auto& other) { return other->fingerprint != first.fingerprint; }))
    first.module = nullptr;
  return known = std::make_shared<const Kernel>(std::move(first));
}

}  // namespace lockstep::ptx
