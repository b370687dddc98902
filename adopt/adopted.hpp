// The loop of an existing CUDA program, taken as it is. docs/adopt.md is the guide. It compiles as C++17.
#pragma once

#include <lockstep/adopt/state.hpp>
#include <lockstep/core/step_cost.hpp>
#include <lockstep/core/stop_condition.hpp>

struct CUstream_st;

namespace lockstep {

struct Definition;

namespace detail {
struct Framework;
}

struct Adopted {
  std::string name;  ///< of the workload, of its table of keys, and of the case that has the defaults
  /// Queues one step on this cudaStream_t, which is the same in every call.
  std::function<void(CUstream_st* stream)> step{};
  /// All the device memory that carries over from step to step. It holds the initial values. If it is empty,
  /// it is derived from the kernels' PTX.
  std::vector<StateArray> state{};
  /// Puts the program's host variables back to step 0.
  std::function<void()> reset{};
  /// Puts them where they stand after so many steps.
  std::function<void(std::int64_t steps_done)> seek{};
  /// Whether the step's arguments, grids or kernels change without a period. Every command then needs `reset`
  /// or `seek`.
  bool varies = false;
  std::optional<StopCondition> stop{};
  /// A device pointer at which Lockstep keeps the number of steps done, from 0, for the kernels to read.
  std::int64_t* step_number = nullptr;
  std::optional<Tolerance> tolerance{};  ///< for atomic sums; without it, every bit must agree
  std::vector<Accuracy> accuracy{};
  StepCost cost{};
  std::vector<Parameter> parameters{};  ///< for `setup`; `steps` is added to them
  /// Sets the program up for a case, before its first step and again whenever another case has run since. It
  /// may assign the members from `step` to `step_number`, and `cost`.
  std::function<void(const Settings& settings, Adopted& program)> setup{};
  std::int64_t steps = 1000;  ///< the default of the key `steps`; no run takes more than that key says
  std::int64_t verify_steps = 20;
  /// A promise that the launches repeat after so many steps, for ever. `run` and `Embedded` may then replay
  /// steps that they have not captured. `verify` checks it.
  std::int64_t period = 0;
  std::shared_ptr<const detail::Framework> framework{};  ///< set by the C interface
  /// Whether launches that name no stream go to cudaStreamPerThread, which the step is then given.
#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
  bool has_per_thread_stream = true;
#else
  bool has_per_thread_stream = false;
#endif
};

/// For a program with several solvers, to pass to `run_main` beside the others.
Definition definition_of(Adopted adopted);

}  // namespace lockstep
