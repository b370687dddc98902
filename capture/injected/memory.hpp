#pragma once

#include <map>

#include <lockstep/capture/injected/driver.hpp>
#include <lockstep/capture/injected/shared_file.hpp>

namespace lockstep::record {

struct Allocation {
  Region region;
  CUcontext context = nullptr;
  const void* owner = nullptr;  ///< of a variable, if the program has named it
  std::int64_t birth = 0;       ///< the steps, of whichever loop, that had begun when it was made
  bool is_mapped = false;       ///< by cuMemMap, so it may not be readable yet
  bool is_argument = false;  ///< a kernel's argument has pointed into it; known only if the host can reach it
  bool is_downloaded = false;
  bool is_managed = false;  ///< as a variable may be too

  [[nodiscard]] bool is_in_reach_of_host() const { return region.kind == Region::Kind::pinned || is_managed; }
};

/// The program's live memory. To read it, the step's context must be current and idle.
class Memory {
 public:
  /// The same address again adds only what was not known. Returns what it has now.
  const Allocation& add(Allocation allocation);
  void remove(std::uint64_t address);
  /// Forgets all that belongs to a context which has ended.
  void forget(CUcontext context);

  [[nodiscard]] const std::map<std::uint64_t, Allocation>& all() const { return live_; }
  [[nodiscard]] const Allocation* at(std::uint64_t address) const;
  [[nodiscard]] Transfer::Memory kind_at(std::uint64_t address) const;
  [[nodiscard]] bool has_managed() const { return has_managed_; }
  /// Whether both the host and kernels may use this address.
  [[nodiscard]] bool is_shared(std::uint64_t address) const {
    const Allocation* known = at(address);
    return known != nullptr && (known->is_managed || known->is_argument);
  }
  /// Notes what the words of `arguments` point into. True if the kernel may use memory that the host can
  /// reach.
  bool note_arguments(std::string_view arguments) {
    return note_pointers(arguments) || has_managed_ || has_stored_pointers_;
  }
  /// A small copy to the GPU may give such pointers to every kernel.
  void note_upload(const Transfer& copy);
  void note_download(std::uint64_t address);
  [[nodiscard]] bool has_any_in_reach_of_host() const { return !in_reach_of_host_.empty(); }

  /// Those that the current context can read.
  [[nodiscard]] std::vector<const Region*> readable() const;
  /// Up to a chunk. It is valid until the next call.
  std::string_view read(std::uint64_t address, std::uint64_t bytes);
  /// Appends the chunks that are not zeros, and not those of `earlier`.
  std::vector<Blob> save(const Region& region, const std::vector<Blob>& earlier, SharedFile& file);

 private:
  bool note_pointers(std::string_view arguments);

  std::map<std::uint64_t, Allocation> live_;
  std::map<std::uint64_t, Allocation*> in_reach_of_host_;
  std::uint64_t allocations_ = 0, variables_ = 0;
  bool has_managed_ = false, has_stored_pointers_ = false;
  std::map<CUcontext, void*> staging_;
};

}  // namespace lockstep::record
