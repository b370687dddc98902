#pragma once

#include <functional>
#include <memory>
#include <vector>

#include <lockstep/core/buffer.hpp>
#include <lockstep/core/cuda/scans.hpp>
#include <lockstep/core/strategy.hpp>

namespace lockstep {

/// A copy of the contents of some ranges. It stays on the GPU if they are there and memory is ample, and is
/// then restored and compared there. Large device memory that spills to the host is compared by its digests,
/// and equal contents are stored once. A snapshot does not keep the ranges' buffers alive.
///
/// No work that touches the ranges may be in flight during any call, and each call is complete when it
/// returns.
class Snapshot {
 public:
  Snapshot() = default;
  /// Throws `EnvironmentError` if there is no room for it.
  explicit Snapshot(const std::vector<Range>& ranges, SavedFor purpose = SavedFor::any_use);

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
  /// If not, the offset of the first piece whose digests differ. Both must have been taken of device memory.
  [[nodiscard]] std::size_t first_unequal_piece(std::size_t index, const Snapshot& other) const;

  /// False if it has only digests. It can then be compared, but not read or restored.
  [[nodiscard]] bool has_contents() const { return copy_ != nullptr; }
  /// Where the saved bytes of one range are on the GPU; null if they are not.
  [[nodiscard]] const std::byte* on_device(std::size_t index) const;
  /// Copies saved bytes of one range to the host, from `offset` on.
  void read(std::size_t index, std::size_t offset, std::span<std::byte> to) const;

 private:
  struct Part {
    Place place;
    std::byte* original;
    std::size_t bytes, offset;
    std::vector<device_memory::Digest> digests{};  ///< if it has spilled

    bool operator==(const Part&) const = default;
  };

  void spill(std::size_t total, SavedFor purpose);
  void copy_parts() const;
  [[nodiscard]] const std::byte* saved(const Part& part) const;
  [[nodiscard]] std::vector<device_memory::Digest> digests_of(const Part& part) const;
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
