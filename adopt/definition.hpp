// A user's own solver, described once. docs/library.md is the guide.
#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include <lockstep/adopt/state.hpp>
#include <lockstep/core/plan.hpp>
#include <lockstep/core/step_cost.hpp>
#include <lockstep/core/stop_condition.hpp>

namespace lockstep {

struct Solver {
  Plan step;  ///< the same for every step
  /// If it is empty, it is every array that the step writes and that was made with its first values.
  std::vector<StateArray> state{};
  std::optional<StopCondition> stop{};
  /// If it is given, its first element holds the number of steps done, from 0, for the kernels to read.
  Array<std::int64_t> step_number{};
  /// Lockstep puts here every array that `build` has made, so that each lives as long as the run.
  std::vector<std::shared_ptr<Buffer>> arrays{};
};

struct Adopted;

struct Definition {
  std::string name;  ///< of the workload, of its table of keys, and of the case that has the defaults
  /// Makes the arrays at `settings.place()`, and the plan. It runs nothing, and is called for each run.
  std::function<Solver(const Settings& settings)> build;
  std::vector<Parameter> parameters{};  ///< `steps` is added to them
  std::int64_t steps = 1000;            ///< its default
  std::int64_t verify_steps = 10;
  bool device_only = false;  ///< some operation has no code for a CPU, so `stream` is the reference
  std::optional<Tolerance> tolerance{};  ///< for atomic sums; without it, every bit must agree
  std::vector<Accuracy> accuracy{};
  std::function<StepCost(const Settings& settings)> cost{};
  std::int64_t period = 0;                   ///< of what its `launch` operations queue, as in `Adopted`
  std::shared_ptr<const Adopted> adopted{};  ///< in place of `build`; `definition_of` sets it

  /// For all arrays, or for one of an adopted state.
  [[nodiscard]] bool has_tolerance() const;
};

/// An operation that launches kernels in the caller's own way. `enqueue` gets a cudaStream_t, and must queue
/// all its work there, without a wait or an allocation.
Op launch(std::string name, std::function<void(CUstream_st*)> enqueue, std::vector<Range> reads,
          std::vector<Range> writes);

}  // namespace lockstep
