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
  static bool fits_on_device(std::size_t bytes);

  void restore() const;
  /// Writes the contents of one range into `to`, which has the same size.
  void restore(std::size_t index, const Range& to) const;
  /// Whether every range, or one of them, still holds the bytes that were saved.
  [[nodiscard]] bool is_current() const;
  [[nodiscard]] bool is_current(std::size_t index) const;

 private:
  struct Part {
    Place place;
    std::byte* original;
    std::size_t bytes, offset;
  };

  std::vector<Part> parts_;
  bool is_on_device_ = false;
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
