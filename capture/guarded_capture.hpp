// A stream capture that no call of the program can break.
#pragma once

#include <functional>

#include <lockstep/capture/forks.hpp>
#include <lockstep/core/cuda/nodes.hpp>
#include <lockstep/core/support/call_stack.hpp>

namespace lockstep::capture {

/// CUPTI shows it each call of every thread before the driver gets it. Ahead of one that a graph cannot hold,
/// it *cuts* the capture: it ends it and launches the graph, so the call finds the stream as the program has
/// left it. It also cuts ahead of a kernel's first launch, since a launch that fails would void the whole
/// capture.
///
/// While any lives, launches take a tenth longer, and no profiler can start.
class GuardedCapture {
 public:
  /// Must queue the graph's work on the stream. If the capture is cut, it is called inside a call of CUDA's,
  /// on any thread.
  using Launcher = std::function<void(cuda::OwnedGraph graph, bool is_cut)>;

  struct Outcome {
    bool is_cut = false;
    std::string culprit{};  ///< "calls cuStreamSynchronize"; empty if the same steps need not be cut again
    CallStack stack{};
  };

  /// Throws `EnvironmentError` if CUPTI cannot be had.
  GuardedCapture();
  /// It may wait for the GPU.
  ~GuardedCapture();
  GuardedCapture(const GuardedCapture&) = delete;
  GuardedCapture& operator=(const GuardedCapture&) = delete;

  /// Whether some capture is open, in any thread.
  static bool is_any_open();

  /// Calls `queue` with the stream to use, for as long as it returns true and more should go into the graph.
  /// All that it queues runs in the order of `stream`, even if it throws.
  Outcome run(cudaStream_t stream, const std::function<bool(cudaStream_t)>& queue, const Launcher& launch);

  /// Of the latest capture.
  [[nodiscard]] const Forks& forks() const { return forks_; }
  [[nodiscard]] std::size_t launches() const { return launches_; }

 private:
  class Guard;

  std::shared_ptr<Guard> guard_;
  /// In place of the default stream, which cannot be captured.
  std::shared_ptr<CUstream_st> own_stream_ = cuda::new_stream(cudaStreamDefault);
  cuda::Event barrier_{cuda::Event::Use::ordering};
  Forks forks_;
  std::size_t launches_ = 0;
};

}  // namespace lockstep::capture
