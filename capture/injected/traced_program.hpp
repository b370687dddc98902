#pragma once

#include <lockstep/capture/injected/code.hpp>
#include <lockstep/capture/injected/download_sums.hpp>
#include <lockstep/capture/injected/gpu_clock.hpp>
#include <lockstep/capture/record/json.hpp>
#include <lockstep/core/support/stopwatch.hpp>

namespace lockstep::record {

/// What the recorder knows of the process, whichever of its loops is the step.
struct TracedProgram {
  explicit TracedProgram(Request given) : request(std::move(given)) {}

  void forget(CUcontext ended);
  /// The program's own time, without that of `while_idle`.
  [[nodiscard]] double seconds() const { return watch_.seconds() - paused_seconds_; }
  /// Waits for the GPU, and calls `work` with `context` current. It does neither, and returns false, if a
  /// wait would break a capture or might never end.
  bool while_idle(const std::function<void()>& work);
  /// After a copy from the GPU to the host has been queued. With `is_complete`, the host has waited for it.
  void note_download(const Transfer& copy, CUstream stream, bool is_complete);
  /// Likewise, for one in a graph, whose later nodes may have freed the source.
  void note_download_in_graph(const Transfer& copy, CUstream stream);
  /// After a kernel with these arguments.
  void note_writes_to_host(std::string_view arguments, CUstream stream);
  /// After work that may go on only once the host does something.
  void note_gate(CUstream stream);

  const Request request;
  SharedFile file{request.data_file};
  Memory memory;
  Code code{memory, file};
  Checksummer checksummer;
  DownloadSums downloads{checksummer};
  GpuClock gpu_clock;
  /// By handle. One over a CUDA array, or a surface, has no value.
  std::map<std::pair<std::uint64_t, bool>, std::optional<Texture>> textures;
  CUcontext context = nullptr;  ///< of the steps
  /// Its name, compute capability and memory bandwidth, once `while_idle` has been called.
  std::tuple<std::string, int, double> gpu;
  int captures = 0;                ///< that are in progress
  double host_seconds = 0;         ///< that the launching thread has spent between calls
  std::set<std::string> left_out;  ///< as in `RecordedRun`

 private:
  bool are_gates_open(double seconds_to_wait);

  std::deque<CUevent> gates_;
  bool has_waited_in_vain_ = false;
  Stopwatch watch_;
  double paused_seconds_ = 0;
};

}  // namespace lockstep::record
