#pragma once

#include <lockstep/api/embedded/steps.hpp>
#include <lockstep/capture/guarded_capture.hpp>
#include <lockstep/capture/launch.hpp>

namespace lockstep::embedded {

/// Thrown between two steps, when a way to run them has turned out to be unfit.
struct Unfit {
  std::string reason;
};

/// An adopted program's own loop, and how far it has come under any strategy.
class OwnLoop {
 public:
  /// Calls the program's `setup`, and checks its state.
  OwnLoop(const Definition& definition, const Settings& settings);

  [[nodiscard]] const Adopted& program() const { return program_; }
  [[nodiscard]] const Solver& solver() const { return solver_; }
  [[nodiscard]] std::int64_t steps_done() const { return steps_done_; }

  /// Queues the next step.
  void call(cudaStream_t stream);
  /// Waits, if there is a stop condition, and sets `stopped`.
  void test_stop(cudaStream_t stream);
  /// Both, up to `most` times.
  void run(cudaStream_t stream, std::int64_t most);
  void add_replayed(const LoopOutcome& outcome);

  /// One way to queue some steps. It returns how many it has taken.
  using Run = std::function<std::int64_t()>;
  /// Tries runs of the same `steps` on the program's memory, and leaves that as `reference` does. Returns,
  /// for each of the `others`, how it differs from that, if it does. Throws `Unfit` if it cannot tell.
  std::vector<std::optional<std::string>> rehearse(cudaStream_t stream, std::span<const capture::Step> steps,
                                                   const Run& reference, std::span<const Run> others) const;

  /// "step 100 calls cuStreamSynchronize at main.cu:12", for the latest step.
  [[nodiscard]] std::string describe(const capture::GuardedCapture::Outcome& cut) const;

  bool stopped = false;

 private:
  Definition definition_;
  Adopted program_;
  Solver solver_;
  std::int64_t steps_done_ = 0;
};

/// Launches the nodes of a capture one by one, as the step itself would have.
void launch_nodes(const Segment& nodes, cudaStream_t stream);

}  // namespace lockstep::embedded
