#pragma once

#include <span>

#include <lockstep/core/buffer.hpp>

namespace lockstep {

/// While one exists, it counts the scratch buffers that its thread creates at `place`. If it was given
/// memory, they are placed there instead of being allocated, and one that does not fit throws `NotSupported`.
class ScratchArena {
 public:
  explicit ScratchArena(Place place, std::span<std::byte> memory = {});
  ~ScratchArena();
  ScratchArena(const ScratchArena&) = delete;
  ScratchArena& operator=(const ScratchArena&) = delete;

  /// Memory of this size, at any alignment, holds the buffers that were made so far.
  [[nodiscard]] std::size_t bytes_needed() const;

 private:
  friend class Buffer;
  /// Null if the buffer must allocate.
  static std::byte* take(Place place, std::size_t bytes);

  Place place_;
  std::span<std::byte> memory_;
  std::size_t used_ = 0;
  ScratchArena* outer_;
};

}  // namespace lockstep
