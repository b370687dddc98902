#pragma once

#include <lockstep/core/error.hpp>
#include <lockstep/core/plan.hpp>

namespace lockstep {

namespace cuda {
class KernelReader;
}

/// The work may well run in a graph, but Lockstep cannot read it or launch its nodes again.
class UnreadableCapture : public NotSupported {
 public:
  using NotSupported::NotSupported;
};

/// The stream that a user's own launch code is given, both to run on and to be captured from, so that
/// libraries see only one. It synchronises with the default stream: a launch that has forgotten its stream
/// then still runs in order, and breaks a capture instead of escaping it.
class ForeignStream {
 public:
  ForeignStream();

  [[nodiscard]] const std::shared_ptr<CUstream_st>& get() const { return stream_; }

  void launch(const Op& op) const;
  /// Waits for this stream, and for the default streams, on which a program sets itself up.
  void wait() const;

  /// What `enqueue` queues, as operations with explicit edges; nothing runs. Throws `NotSupported`, with the
  /// cause and a remedy, if it cannot be captured, or if a node cannot be launched again.
  [[nodiscard]] Segment capture(const std::string& name, const std::function<void()>& enqueue) const;
  /// Likewise, but its first kernel keeps a dependent launch, which needs a kernel ahead in order to show.
  [[nodiscard]] Segment capture_as_on_a_stream(const std::string& name,
                                               const std::function<void()>& enqueue) const;
  /// Only for what `enqueue` does on the host.
  void capture_and_drop(const std::function<void()>& enqueue) const;

 private:
  std::shared_ptr<CUstream_st> stream_;
  std::shared_ptr<cuda::KernelReader> kernels_;
};

/// Why the current GPU cannot use a range that borrows memory, if it cannot: "is a null pointer".
std::optional<std::string> not_device_memory(const Range& range);

/// The allocation of device memory that has this address, as a range that borrows it.
std::optional<Range> allocation_at(std::uintptr_t address);

}  // namespace lockstep
