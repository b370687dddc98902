// Bounded pools of resources that one holder at a time may use. Nothing here knows CUDA.
#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

namespace lockstep {

/// It makes a resource only when none is free, and at most `capacity`. It must outlive its leases.
template <class Resource>
class Pool {
  struct GiveBack {
    Pool* pool = nullptr;
    void operator()(Resource* resource) const { pool->take_back(resource); }
  };

 public:
  using Lease = std::unique_ptr<Resource, GiveBack>;

  Pool(std::size_t capacity, std::function<std::unique_ptr<Resource>()> make)
      : capacity_(capacity), make_(std::move(make)) {
    free_.reserve(capacity);
  }

  /// If all are out it waits for one, or without `wait` returns null.
  Lease acquire(bool wait = true) {
    std::unique_lock lock(mutex_);
    const auto available = [&] { return out_ < capacity_; };
    if (!wait && !available()) return {};
    returned_.wait(lock, available);
    ++out_;
    if (!free_.empty()) {
      Lease lease(free_.back().release(), {this});
      free_.pop_back();
      return lease;
    }
    lock.unlock();  // making one can take a second
    try {
      return {make_().release(), {this}};
    } catch (...) {
      take_back(nullptr);
      throw;
    }
  }

  [[nodiscard]] std::size_t leases_out() const {
    const std::lock_guard lock(mutex_);
    return out_;
  }

 private:
  void take_back(Resource* resource) {
    const std::lock_guard lock(mutex_);
    if (resource != nullptr) free_.emplace_back(resource);
    --out_;
    returned_.notify_one();
  }

  std::size_t capacity_;
  std::function<std::unique_ptr<Resource>()> make_;
  mutable std::mutex mutex_;
  std::condition_variable returned_;
  std::vector<std::unique_ptr<Resource>> free_;
  std::size_t out_ = 0;
};

/// The handles and streams of one device. `Stream::synchronize()` waits for its work, and
/// throws if that failed.
template <class Handle, class Stream>
struct WorkPools {
  /// A stream, and perhaps a handle. Neither goes back before the stream's work is complete, so a stream in
  /// the pool is idle and a handle there is unused.
  class Lease {
   public:
    Lease(typename Pool<Handle>::Lease handle, typename Pool<Stream>::Lease stream)
        : handle_(std::move(handle)), stream_(std::move(stream)) {}
    Lease(Lease&&) noexcept = default;
    Lease& operator=(Lease&&) = delete;
    ~Lease() {
      try {
        join();
      } catch (const std::exception&) {
        return;  // a caller that needs the error calls `join`
      }
    }

    [[nodiscard]] Handle* handle() const { return handle_.get(); }
    [[nodiscard]] Stream& stream() const { return *stream_; }

    /// Waits for the work, and gives both back, also if it throws.
    void join() {
      const auto handle = std::move(handle_);
      const auto stream = std::move(stream_);
      if (stream) stream->synchronize();
    }

   private:
    typename Pool<Handle>::Lease handle_;
    typename Pool<Stream>::Lease stream_;
  };

  WorkPools(std::size_t most_handles, std::size_t most_streams)
      : handles(most_handles, [] { return std::make_unique<Handle>(); }),
        streams(most_streams, [] { return std::make_unique<Stream>(); }) {}

  /// Lease the handle first, so that a thread that waits for this scarcer resource holds no stream.
  std::optional<Lease> acquire(bool with_handle, bool wait = true) {
    auto handle = with_handle ? handles.acquire(wait) : nullptr;
    if (with_handle && !handle) return std::nullopt;
    auto stream = streams.acquire(wait);
    if (!stream) return std::nullopt;
    return Lease(std::move(handle), std::move(stream));
  }

  Pool<Handle> handles;
  Pool<Stream> streams;
};

}  // namespace lockstep
