#pragma once

#include <span>

#include <lockstep/core/buffer.hpp>
#include <lockstep/core/cuda/check.hpp>

namespace lockstep::cuda {

class Event {
 public:
  enum class Use { ordering, timing };
  explicit Event(Use use);

  [[nodiscard]] cudaEvent_t get() const { return event_.get(); }
  /// Both events must be for timing, and complete.
  [[nodiscard]] double seconds_since(const Event& start) const;

 private:
  Owned<cudaEvent_t, cudaEventDestroy> event_;
};

class Stream {
 public:
  /// A new one, which does not synchronise with the default stream.
  Stream();
  explicit Stream(std::shared_ptr<CUstream_st> shared) : stream_(std::move(shared)) {}
  Stream(Stream&&) = default;
  Stream& operator=(Stream&&) = default;

  [[nodiscard]] cudaStream_t get() const { return stream_.get(); }
  void record(const Event& event) const;
  void wait_for(const Event& event) const;
  void synchronize() const;

  /// Copies that are complete when they return, so the host side may be reused at once.
  void read(const Range& from, std::span<std::byte> to) const;
  void write(std::span<const std::byte> from, const Range& to) const;

 private:
  std::shared_ptr<CUstream_st> stream_;
};

std::shared_ptr<CUstream_st> new_stream(unsigned flags);
/// It does not own the stream.
inline std::shared_ptr<CUstream_st> borrowed_stream(cudaStream_t stream) {
  return {std::shared_ptr<void>(), stream};
}

}  // namespace lockstep::cuda
