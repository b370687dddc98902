#pragma once

#include <deque>
#include <map>
#include <mutex>
#include <unordered_map>

#include <lockstep/capture/injected/memory.hpp>
#include <lockstep/capture/record/cubin.hpp>

namespace lockstep::record {

/// The program's kernels, and the code that they came from. An *owner* is a CUmodule or a CUlibrary.
class Code {
 public:
  Code(Memory& memory, const SharedFile& file) : memory_(memory), file_(file) {}

  /// CUPTI shows each cubin as it is loaded, but not whose it is. This alone may be called at any time, from
  /// any thread.
  void add_cubin(std::string_view cubin);
  /// Round a call that may load cubins for `owner`.
  void begin_loading() { end_loading(nullptr); }
  void end_loading(const void* owner);
  /// `image` is what `owner` was loaded from. Unless it `stays` where it is, it is saved at once.
  void add_image(const void* owner, const void* image, bool stays);
  /// `handle` is a CUkernel, or the CUfunction of one.
  void set_library(const void* handle, const void* library) { libraries_[handle] = library; }
  [[nodiscard]] const void* library_of(const void* handle) const;
  void add_library_kernel(CUkernel kernel, CUlibrary library);
  /// The addresses of the variables that go with it.
  std::vector<std::uint64_t> variables_of(const void* owner) const;
  void unload(const void* owner);
  void forget_handles();

  /// The number of a kernel, by either kind of handle. `resolve` needs it to be loaded.
  [[nodiscard]] std::optional<std::size_t> find(const void* handle) const;
  std::size_t resolve(CUfunction handle);

  [[nodiscard]] const std::vector<Kernel>& kernels() const { return kernels_; }
  /// Reads its function attributes, and notes in the window what of its module may spoil a replay.
  void use_in_window(std::size_t kernel, Window& window);
  /// With the code of those modules alone that the window needs.
  [[nodiscard]] std::vector<Module> modules_for(const Window& window) const;

 private:
  struct Cubin {
    Blob blob;
    CubinSymbols symbols;
    const void* owner = nullptr;
    bool is_bound = false;
  };
  struct Image {
    const void* in_place = nullptr;
    Blob saved{};
  };
  struct Loaded {
    Module code;
    const void* handle;
    const void* library;
    const Cubin* cubin;
  };

  std::size_t module_of(CUfunction function, const void* library, std::string_view symbol);
  Blob saved_image(const void* image) const;

  Memory& memory_;
  const SharedFile& file_;
  std::mutex arrivals_mutex_;  ///< never held during a call of CUDA
  std::vector<Cubin> arrivals_;
  std::deque<Cubin> cubins_;
  std::unordered_map<const void*, Image> images_;           ///< by owner
  std::unordered_map<const void*, const void*> libraries_;  ///< by handle
  std::set<const void*> library_kernels_;
  std::vector<Loaded> modules_;
  std::vector<Kernel> kernels_;
  std::vector<CUfunction> functions_;  ///< of each of those
  std::unordered_map<const void*, std::size_t> numbers_;
};

}  // namespace lockstep::record
