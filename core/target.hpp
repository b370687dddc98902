// All that a workload knows of the strategy that will run its plan.
#pragma once

#include <cstddef>

#include <lockstep/core/buffer.hpp>

namespace lockstep {

/// How finely a workload cuts its work into operations. Every grain gives the same bits.
enum class Grain {
  fine,        ///< the natural small kernels
  fused,       ///< one kernel for a right-hand side or an iteration
  fused_step,  ///< one kernel for one or more whole steps
};

/// What a workload must know to size its tiles. The defaults describe a modest GPU.
struct Processor {
  int units = 1;                                      ///< multiprocessors, or CPU threads
  std::size_t shared_bytes = std::size_t{64} * 1024;  ///< for each block
  int vector_lanes = 0;  ///< doubles in a CPU vector; 0 asks for the tiles of a GPU
  std::size_t cache_bytes = std::size_t{64} << 20U;  ///< of the last level
};

/// What becomes of a user's code that launches kernels in its own way.
enum class UserCode {
  called,      ///< on every step
  unexamined,  ///< likewise, and never captured, since a profiler may hold what Lockstep would watch it with
  recaptured,  ///< an adopted step is captured on every step, so its arguments may vary
  replayed,    ///< an adopted step is captured once, or for an update if it says that it varies
  relaunched,  ///< so is each `launch` operation
  split,       ///< as many of its kernels as possible become operations, in order to name them
};

/// Where a plan runs, and how finely it is cut.
struct Target {
  Grain grain = Grain::fine;
  Place place = Place::host;
  Processor processor{};
  bool loops_on_device = false;  ///< so the host cannot look at one pass before it plans the next
  UserCode user_code = UserCode::called;
  bool fuses = false;         ///< it makes code for each plan and its arguments, so a run must have few plans
  bool batches = false;       ///< it launches several steps at once
  bool keeps_graphs = false;  ///< one for each set of arguments, so it is slow if those never come again
  bool derives_edges = false;  ///< from the code of captured launches, whose arguments it then updates
  bool needs_proofs = false;   ///< it fuses a user's kernel only if the code shows that its footprints hold

  /// Whether it launches a user's kernels without calling the user's code for each step.
  [[nodiscard]] bool replays() const {
    return user_code == UserCode::replayed || user_code == UserCode::relaunched;
  }
};

}  // namespace lockstep
