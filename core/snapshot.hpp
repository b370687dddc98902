#pragma once

#include <functional>
#include <memory>
#include <vector>

#include <lockstep/core/buffer.hpp>
#include <lockstep/core/strategy.hpp>

namespace lockstep {

/// A copy of the contents of some ranges. It stays on the GPU if they are there and memory is ample, and is
/// then restored and compared there. It does not keep the ranges' buffers alive.
///
/// No work that touches the ranges may be in flight during any call, and each call is complete when it
/// returns.
class Snapshot {
 public:
  Snapshot() = default;
  explicit Snapshot(const std::vector<Range>& ranges);

  /// Whether a snapshot of so many bytes of device memory would stay on the GPU.
  static bool fits_on_device(std::size_t bytes, bool are_borrowed = false);

  void restore() const;
  /// Writes the contents of one range into `to`, which has the same size.
  void restore(std::size_t index, const Range& to) const;
  /// Whether every range, or one of them, still holds the bytes that were saved.
  [[nodiscard]] bool is_current() const;
  [[nodiscard]] bool is_current(std::size_t index) const;
  /// Whether another snapshot has saved the same bytes for its range of this index.
  [[nodiscard]] bool equals(std::size_t index, const Snapshot& other) const;
  /// Copies saved bytes of one range to the host, from `offset` on.
  void read(std::size_t index, std::size_t offset, std::span<std::byte> to) const;

 private:
  struct Part {
    Place place;
    std::byte* original;
    std::size_t bytes, offset;
  };

  /// Whether `bytes`, at `place`, are those saved in `part`.
  [[nodiscard]] bool matches(const Part& part, Place place, const std::byte* bytes) const;

  std::vector<Part> parts_;
  Place place_ = Place::host;  ///< of the copy
  std::shared_ptr<std::byte> copy_;
};

/// The values from which an array starts. Timing starts anew for every repetition, and a large upload takes
/// longer than the timed steps and leaves the host's caches cold for them. So from the second start on, a
/// copy is kept on the GPU, if there is ample memory.
class KeptStart {
 public:
  /// Restores the initial contents of `range`. It may keep a device copy, so `write` must always write the
  /// same bytes.
  void put(Strategy& strategy, const Range& range, const std::function<void()>& write);

 private:
  bool has_started_ = false;
  std::optional<Snapshot> copy_;
};

}  // namespace lockstep
