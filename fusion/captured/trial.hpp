#pragma once

#include <lockstep/core/snapshot.hpp>
#include <lockstep/fusion/captured/loaded_program.hpp>

namespace lockstep::captured {

/// What trials run on. Both queue their work on one stream.
struct Workbench {
  Strategy& plain;
  /// Instantiates a graph, and returns what launches it.
  std::function<std::function<void()>(const Segment&)> graph_of;
  std::string gpu_name;
  const StrategyOptions& options;
};

/// Runs programs for one stretch on the memory as it now is, and leaves that as it was.
class Trial {
 public:
  /// The stretch is run with the arguments of `passes`, in turn.
  Trial(const Cycle& cycle, const Members& stretch, Passes passes, const Workbench& bench);
  ~Trial();
  Trial(const Trial&) = delete;
  Trial& operator=(const Trial&) = delete;

  double seconds_per_pass(const LoadedProgram& program);
  /// Where it leaves other bits than the operations, on the real data or with noise added; nothing if it does
  /// not.
  std::optional<std::string> difference(const LoadedProgram& program);

 private:
  [[nodiscard]] Segment segment_of(const LoadedProgram& program, std::int64_t passes) const;
  [[nodiscard]] std::vector<const Pass*> first_passes(std::int64_t count) const;
  void start(bool with_noise);
  void finish(bool with_noise);

  const Cycle& cycle_;
  const Members& stretch_;
  Passes passes_;
  const Workbench& bench_;
  std::vector<Range> reals_;    ///< that noise may change
  std::vector<Range> changed_;  ///< by the stretch, or by noise
  Snapshot before_;
  double least_seconds_ = 0;
};

}  // namespace lockstep::captured
