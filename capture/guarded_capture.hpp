// A stream capture that no call of the program can break.
#pragma once

#include <functional>

#include <lockstep/capture/forks.hpp>
#include <lockstep/core/cuda/nodes.hpp>
#include <lockstep/core/support/call_stack.hpp>

namespace lockstep::capture {

/// `stream`, or one that stands for the default stream, which cannot be captured. It lasts, since libraries
/// keep it.
cudaStream_t capturable(cudaStream_t stream);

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

  /// Whether this thread is in a step that is being captured, which CUDA's own functions then deny.
  static bool is_running_here();

  /// The time that CUPTI has added to the launches outside any capture, from some moment on.
  static double overhead_seconds();
  /// Meanwhile, if any is alive, the CUDA calls of all other threads wait.
  static void run_alone(const std::function<void()>& work);

  /// Calls `queue` with the stream to use, for as long as it returns true and more should go into the graph.
  /// All that it queues runs in the order of `stream`, even if it throws.
  Outcome run(cudaStream_t stream, const std::function<bool(cudaStream_t)>& queue, const Launcher& launch);

  /// Lets go of CUPTI, in place of a destruction that can no longer take place.
  void abandon() { guard_.reset(); }

  // Of the latest capture, and already within its launcher.
  [[nodiscard]] const Forks& forks() const { return forks_; }
  /// For each call of `queue`, how many kernels, copies and memsets had been captured when it returned.
  [[nodiscard]] const std::vector<std::size_t>& step_ends() const { return step_ends_; }

 private:
  class Guard;

  std::shared_ptr<Guard> guard_;
  cuda::Event barrier_{cuda::Event::Use::ordering};
  Forks forks_;
  std::vector<std::size_t> step_ends_;
};

}  // namespace lockstep::capture
