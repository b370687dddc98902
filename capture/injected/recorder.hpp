#pragma once

#include <thread>
#include <unordered_set>

#include <lockstep/capture/injected/loop_watch.hpp>
#include <lockstep/capture/record/step_finder.hpp>

namespace lockstep::record {

/// Is told of the program's calls, one at a time, and reports the run. An `after` follows only a call that
/// has succeeded. Work that a stream captures does not reach it.
class Recorder {
 public:
  explicit Recorder(Request request);

  /// Round every call.
  void enter(CUcontext context);
  void leave();

  void before_launch(const CUDA_KERNEL_NODE_PARAMS& params, std::span<const CUlaunchAttribute> attributes,
                     CUstream stream);
  void after_launch(const CUDA_KERNEL_NODE_PARAMS& params, std::span<const CUlaunchAttribute> attributes,
                    CUstream stream);
  void before_graph(CUgraphExec graph, CUstream stream);
  void after_graph(CUgraphExec graph, CUstream stream);
  void before_transfer(const Operation& operation);
  void after_transfer(Operation operation, CUstream stream, bool is_async);
  /// A query that succeeds is a wait too, but their number is a matter of luck.
  void after_wait(bool is_query = false);
  void after_host_function(CUstream stream);
  void begin_range(std::string_view name);
  /// `obstacle` counts if this is in the window.
  void after_unknown_work(const std::string& obstacle);

  /// With `is_async`, a graph could hold the call.
  void after_allocation(Allocation allocation, bool is_async = false);
  void before_release(std::uint64_t address, bool is_async = false);
  void after_release(std::uint64_t address, bool is_async = false);
  void before_unloading(const void* owner);
  void before_context_may_end(LoopWatch::Sign sign);
  void forget_context(CUcontext context);

  /// As the program exits.
  void finish();
  /// Says that a process has started CUDA, or why its recording has failed.
  void report_status(const std::string& failure = "") const;

  /// Null outside the window.
  [[nodiscard]] WindowMaker* maker() const { return loop_ ? loop_->maker() : nullptr; }

  TracedProgram program;
  std::unordered_map<CUgraphExec, Executable> graphs;

 private:
  using Arrays = std::map<std::uint64_t, Checksums::Array>;  ///< by number

  /// Ranges, kernels and graphs share the finder's numbers.
  static constexpr std::uint32_t range_launcher = 0;
  static constexpr std::size_t first_launches = SIZE_MAX;  ///< for the GPU's clock: of kernels not yet known
  static std::uint32_t launcher_of(std::size_t kernel) { return 2 * kernel + 1; }
  [[nodiscard]] std::uint32_t launcher_of(const Executable& graph);

  void before_work(std::optional<std::uint32_t> launcher, bool may_reach_host);
  void start_gpu_clock(std::size_t kind, CUstream stream);
  void after_work(bool may_reach_host);
  void begin_step();
  void count_launch(std::uint32_t launcher, std::uint32_t shape);
  void watch_loop(std::string step_start);
  void add_call(Operation operation, CUstream stream, Site::Kind kind);
  /// Null stands for all.
  void keep_checksums(const Region* only, Arrays& arrays);
  void note_launching_thread();
  [[nodiscard]] bool is_launching_thread() const { return launching_thread_ == std::this_thread::get_id(); }
  void report(bool is_whole);
  void send(const Report& report) const;

  StepFinder finder_{program.request.period};
  std::unique_ptr<LoopWatch> loop_, earlier_loop_;  ///< the latter has a window
  std::int64_t steps_begun_ = 0, loop_birth_ = 0;   ///< as in `Allocation::birth`
  Totals totals_;
  Arrays freed_;                                                    ///< after a long life
  Arrays at_end_;                                                   ///< since the last step began
  std::unordered_map<std::size_t, std::uint32_t> graph_launchers_;  ///< by the hash of their kernels
  std::unordered_set<std::size_t> transfers_;                       ///< the hashes of their kinds and sizes

  CUcontext current_context_ = nullptr;
  std::thread::id launching_thread_;  ///< the latest
  bool has_several_threads_ = false;
  double entered_ = 0, left_ = 0, idle_seconds_ = 0;  ///< of that thread
  Operation launch_{Operation::Kind::kernel};         ///< the one in progress
  bool is_launch_read_ = false, launch_reaches_host_ = false;
};

}  // namespace lockstep::record
