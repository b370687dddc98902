// The run of a user's `Solver`.
#pragma once

#include <lockstep/adopt/definition.hpp>
#include <lockstep/capture/survey.hpp>
#include <lockstep/core/run.hpp>
#include <lockstep/core/strategy.hpp>

namespace lockstep::adopt {

/// The plans of a solver whose steps are not all the same plan.
class StepSource {
 public:
  virtual ~StepSource() = default;

  /// At least one step and at most `most`, to be run at once, after `step` have been.
  virtual Loop loop_from(std::int64_t step, std::int64_t most) = 0;
  /// Of the latest loop.
  [[nodiscard]] virtual std::int64_t steps_in_a_pass() const { return 1; }
  /// Prepares for `loop_from(step)`, before the state is written. False if only taking the steps leads there.
  virtual bool go_to(std::int64_t step) = 0;
};

/// Runs that borrow the same memory take turns with it. One that is not using it keeps a checkpoint,
/// and leaves the memory as it found it.
class MemoryTurns {
 public:
  struct Holder {
    virtual ~Holder() = default;
    virtual void give_back() = 0;
  };

  void vacate() {
    if (holder != nullptr) holder->give_back();
  }

  Holder* holder = nullptr;
};

struct RunParts {
  Solver solver;
  std::optional<Tolerance> tolerance;
  std::shared_ptr<MemoryTurns> turns;    ///< which must be vacant
  std::unique_ptr<StepSource> source{};  ///< in place of the solver's own step
  std::int64_t steps = 0;                ///< of the case, for a solver's own step
  std::vector<double> scales{};          ///< if there are any, each array's factor of the absolute tolerance
};

std::unique_ptr<Run> start_run(RunParts parts, Strategy& strategy);

/// A field for each array of the state. No work may be in flight.
Fields read_state(const Solver& solver, const std::optional<Tolerance>& tolerance, SavedFor purpose);
/// The state, the other arrays that the step writes, and the step number.
std::vector<Range> changing_memory(const Solver& solver);
/// For a survey. `step` has the solver's operations, or stands for them.
capture::Instance instance_of(const Solver& solver, Segment step, const std::optional<Tolerance>& tolerance);

}  // namespace lockstep::adopt
