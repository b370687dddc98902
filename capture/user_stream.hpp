#pragma once

#include <algorithm>

#include <lockstep/capture/launch.hpp>
#include <lockstep/core/error.hpp>
#include <lockstep/core/plan.hpp>

struct CUgraph_st;

namespace lockstep::capture {

class KernelTable;

/// How many steps of so many launches to capture at once: enough to hide the launch of a graph, and so few
/// that the GPU does not wait long for the first.
inline std::int64_t steps_in_a_batch(std::size_t launches) {
  return std::clamp<std::int64_t>(64 / std::max<std::int64_t>(static_cast<std::int64_t>(launches), 1), 1, 16);
}

/// A capture has ended while a stream that was forked from it still had work.
class UnjoinedCapture : public NotSupported {
 public:
  using NotSupported::NotSupported;
};

/// The stream that a user's own launch code is given, both to run on and to be captured from, so that
/// libraries see only one. It synchronises with the default stream: a launch that has forgotten its stream
/// then still runs in order, and breaks a capture instead of escaping it.
class UserStream {
 public:
  UserStream();
  /// One for each GPU, which is never destroyed: a framework or a library goes on using the streams that it
  /// has seen.
  static UserStream for_frameworks();
  /// cudaStreamPerThread, which only this thread may then use.
  static UserStream per_thread();

  [[nodiscard]] const std::shared_ptr<CUstream_st>& get() const { return stream_; }

  void launch(const Op& op) const;
  /// Makes a launch of a recording again, if it was captured from this stream.
  void launch(Launch recorded) const;
  /// Likewise, a whole step.
  [[nodiscard]] Segment bind(const std::string& name, Step recorded) const;
  /// Waits for this stream, and for the default streams, on which a program sets itself up.
  void wait() const;

  /// What `enqueue` queues, as operations with explicit edges; nothing runs. Throws `NotSupported`, with the
  /// cause and a remedy, if it cannot be captured, or if a node cannot be launched again.
  [[nodiscard]] Segment capture(const std::string& name, const std::function<void()>& enqueue) const;
  /// Likewise, but its first kernel keeps a dependent launch, which needs a kernel ahead in order to show.
  [[nodiscard]] Segment capture_as_on_a_stream(const std::string& name,
                                               const std::function<void()>& enqueue) const;
  /// Like `capture`, but as one operation that is good for one launch, in a graph. That takes far less time.
  [[nodiscard]] Segment capture_unread(const std::string& name, const std::function<void()>& enqueue) const;
  /// Only for what `enqueue` does on the host.
  void capture_and_drop(const std::function<void()>& enqueue) const;
  /// Like `capture`, for a graph that someone else has captured, and keeps.
  [[nodiscard]] Segment read(const std::string& name, CUgraph_st* graph) const;

 private:
  UserStream(std::shared_ptr<CUstream_st> stream, std::shared_ptr<KernelTable> kernels)
      : stream_(std::move(stream)), kernels_(std::move(kernels)) {}

  std::shared_ptr<CUstream_st> stream_;
  std::shared_ptr<KernelTable> kernels_;
};

/// Ends the capture that someone else has begun on `stream`, and begins an empty one for them to end. It does
/// so even if the first is broken, and then throws `NotSupported`.
std::shared_ptr<CUgraph_st> take_capture(CUstream_st* stream);

}  // namespace lockstep::capture
