#pragma once

#include <lockstep/capture/injected/code.hpp>
#include <lockstep/capture/record/json.hpp>
#include <lockstep/core/support/stopwatch.hpp>

namespace lockstep::record {

/// What the recorder knows of the process, whichever of its loops is the step.
struct TracedProgram {
  explicit TracedProgram(Request given) : request(std::move(given)) {}

  /// The program's own time, without that of `while_idle`.
  [[nodiscard]] double seconds() const { return watch_.seconds() - paused_seconds_; }
  /// A wait would break a capture.
  [[nodiscard]] bool may_wait() const { return context != nullptr && captures == 0; }
  /// Waits for the GPU, and calls `work` with `context` current.
  void while_idle(const std::function<void()>& work);

  const Request request;
  SharedFile file{request.data_file};
  Memory memory;
  Code code{memory, file};
  /// By handle. One over a CUDA array, or a surface, has no value.
  std::map<std::pair<std::uint64_t, bool>, std::optional<Texture>> textures;
  CUcontext context = nullptr;      ///< of the steps
  std::pair<std::string, int> gpu;  ///< its name and compute capability, once `while_idle` has been called
  int captures = 0;                 ///< that are in progress
  double host_seconds = 0;          ///< that the launching thread has spent between calls

 private:
  Stopwatch watch_;
  double paused_seconds_ = 0;
};

}  // namespace lockstep::record
