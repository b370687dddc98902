#pragma once

#include <unordered_map>

#include <lockstep/capture/capturer.hpp>

namespace lockstep::capture {

/// Whether a copy or a kernel may read page-locked or managed memory, which the host may write between steps.
bool reads_host_memory(const Step& step);

/// Follows the host memory that the copies and the kernels of consecutive captures read. Nothing runs during
/// a capture, so whatever changes there was written by the host.
class HostSources {
 public:
  /// `host_waits` if the user's loop waits for the GPU in every step.
  explicit HostSources(bool host_waits) : host_waits_(host_waits) {}

  /// As the user's code queues a copy.
  void note_copy();
  /// After each capture. Throws `HazardError` if the user's own loop may refill a source too early, and
  /// `NotSupported` if only a graph would copy it too late.
  void check(const Capture& capture, std::int64_t step, const std::string& subject);
  /// After the last: the first change to memory that a kernel's arguments point into.
  [[nodiscard]] std::optional<std::string> variation() const;

 private:
  using Bytes = std::span<const std::byte>;
  using Key = std::pair<const std::byte*, std::size_t>;
  struct Seen {
    std::size_t hash;
    std::int64_t step;
  };
  /// What a kernel's argument points to.
  struct Pointee {
    Bytes allocation, near{};  ///< empty unless it is in the host's reach
    Seen seen{};               ///< of `near`
    std::size_t first_word = 0;
  };
  struct Allocation {
    std::size_t hash;
    std::string description;
  };

  void check_copies(const Capture& capture, std::int64_t step, const std::string& subject);
  void check_pointer(std::uintptr_t word, const std::string& kernel, std::int64_t step,
                     const std::string& subject);

  bool host_waits_;
  std::map<Key, Seen> sources_;  ///< of recent copies
  std::vector<std::map<Key, std::size_t>>
      at_copies_;  ///< their hashes as each copy of this capture was queued
  std::unordered_map<std::uintptr_t, Pointee> pointees_;
  std::map<Key, Allocation> allocations_;
  std::optional<std::string> variation_;
};

}  // namespace lockstep::capture
