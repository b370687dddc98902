#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include <lockstep/core/element_type.hpp>

namespace lockstep {

enum class Place { host, device };

/// Memory on the host or on the current device. Plans share ownership through their ranges, so a graph never
/// replays into freed memory, unless the buffer only borrows it.
class Buffer {
 public:
  struct Borrowed {
    void* data;
    std::size_t bytes;
  };

  /// Every byte starts as 0xff, which is a NaN in each floating-point type: a value that is read before it is
  /// written spoils the result instead of being mistaken for zero.
  Buffer(Place place, std::size_t bytes);
  Buffer(Place place, const void* contents, std::size_t bytes);
  /// It neither touches the memory nor frees it.
  Buffer(Place place, Borrowed memory);
  ~Buffer();
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;

  [[nodiscard]] Place place() const { return place_; }
  [[nodiscard]] std::size_t bytes() const { return bytes_; }
  [[nodiscard]] std::byte* data() const { return data_; }
  [[nodiscard]] bool is_borrowed() const { return block_ == nullptr; }
  /// Whether it was made without contents.
  [[nodiscard]] bool is_scratch() const { return is_scratch_; }
  /// False if something has written just before its start or just after its end. No work may be queued.
  /// Borrowed memory has no margins.
  [[nodiscard]] bool margins_intact() const;

  /// The bytes that this process holds in buffers at `place`.
  static std::size_t bytes_in_use(Place place);

  /// Of the elements of the `Array` that made it.
  ElementType type{Scalar::opaque, 1, false, false};
  /// It borrows the whole of what a program has allocated.
  bool is_an_allocation = false;
  /// Lockstep has added it to a user's solver.
  bool is_internal = false;
  /// Only the plan that writes it reads it, so a strategy need not store what that plan will not read.
  bool is_temporary = false;

  [[nodiscard]] std::size_t element_bytes() const { return bytes_of(type.scalar) * type.lanes; }

 private:
  static constexpr std::size_t margin = 256;  ///< a multiple of every alignment

  Buffer(Place place, std::size_t bytes, bool is_scratch);

  Place place_;
  std::size_t bytes_;
  bool is_scratch_;
  std::unique_ptr<std::byte, void (*)(std::byte*)> block_;
  std::byte* data_ = nullptr;
};

/// The times that Odeint has passed while a step was recorded, and those that it is to pass instead.
struct OdeintTimes {
  double shift = 0;                   ///< is added to the t of each `do_step`
  double length = 0;                  ///< the sum of their dt
  std::vector<double> clock_offsets;  ///< of each `Clock::at`, without the shift
  std::size_t clock_calls = 0;
};

/// While one exists, it keeps the buffer of every `Array` that its thread creates.
class ArrayLog {
 public:
  ArrayLog();
  ~ArrayLog();
  ArrayLog(const ArrayLog&) = delete;
  ArrayLog& operator=(const ArrayLog&) = delete;

  /// That of this thread, or null.
  static ArrayLog* current();

  std::vector<std::shared_ptr<Buffer>> buffers;
  bool has_multistep_history = false;  ///< an Odeint stepper rotates some of them on the host
  OdeintTimes times;
  std::vector<std::shared_ptr<Buffer>> clocks_read;

 private:
  ArrayLog* outer_;
};

/// Which elements of a range index i of a point kernel may touch: in each row, i plus each offset, unless
/// that is beyond an end of the row.
struct Footprint {
  std::vector<std::int64_t> offsets{0};
  std::int64_t rows = 1, pitch = 0;
  std::int64_t length = 0;  ///< of a row; 0 for the whole range
  /// If `width` is not 0, a row is a grid of that width, and i touches the square of this radius round it.
  std::int64_t width = 0, radius = 0;
  bool is_overwritten = false;
};

/// Part of a buffer, which it keeps alive.
struct Range {
  std::shared_ptr<Buffer> buffer;
  std::size_t offset = 0;
  std::size_t bytes = 0;
  std::shared_ptr<const Footprint> footprint{};  ///< without one, any index may touch any element

  // Each returns the same range, with more said of its footprint. docs/fusion.md has examples.
  [[nodiscard]] Range own() const;
  [[nodiscard]] Range offsets(std::vector<std::int64_t> from_index) const;
  /// By default a row reaches to the next.
  [[nodiscard]] Range rows(std::int64_t count, std::int64_t pitch, std::int64_t length = 0) const;
  [[nodiscard]] Range neighbourhood(std::int64_t width, std::int64_t radius = 1) const;
  /// Every index always writes its elements, and never reads what they held.
  [[nodiscard]] Range overwritten() const;

  [[nodiscard]] std::byte* data() const { return buffer->data() + offset; }
  bool operator==(const Range& other) const {
    return buffer == other.buffer && offset == other.offset && bytes == other.bytes;
  }
  /// By address, since two buffers may borrow the same memory.
  [[nodiscard]] bool overlaps(const Range& other) const {
    return buffer && other.buffer && std::less()(data(), other.data() + other.bytes) &&
           std::less()(other.data(), data() + bytes);
  }
};

/// Throws `InputError` unless the source and the destination of the copy have the same size.
void require_same_size(const Range& range, std::size_t host_bytes);

/// A buffer of `T`. Copies share it.
template <class T>
class Array {
 public:
  Array() = default;
  Array(Place place, std::size_t size) { own(std::make_shared<Buffer>(place, size * sizeof(T))); }
  Array(Place place, const std::vector<T>& contents) {
    own(std::make_shared<Buffer>(place, contents.data(), contents.size() * sizeof(T)));
  }

  /// A view of the caller's memory, which must outlive it.
  static Array borrowed(Place place, T* data, std::size_t size) {
    Array array;
    array.own(std::make_shared<Buffer>(place, Buffer::Borrowed{data, size * sizeof(T)}));
    return array;
  }

  [[nodiscard]] T* data() const { return buffer_ ? reinterpret_cast<T*>(buffer_->data()) : nullptr; }
  [[nodiscard]] std::size_t size() const { return buffer_ ? buffer_->bytes() / sizeof(T) : 0; }
  [[nodiscard]] Place place() const { return buffer_->place(); }

  [[nodiscard]] Range range() const { return range(0, size()); }
  [[nodiscard]] Range range(std::size_t first, std::size_t count) const {
    return {buffer_, first * sizeof(T), count * sizeof(T)};
  }

 private:
  void own(std::shared_ptr<Buffer> buffer) {
    buffer_ = std::move(buffer);
    if constexpr (std::is_trivially_copyable_v<T>) buffer_->type = ElementType::of<T>();
    if (ArrayLog* log = ArrayLog::current()) log->buffers.push_back(buffer_);
  }

  std::shared_ptr<Buffer> buffer_;
};

}  // namespace lockstep
