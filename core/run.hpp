#pragma once

#include <cstdint>
#include <future>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <lockstep/core/buffer.hpp>
#include <lockstep/core/field.hpp>

namespace lockstep {

/// All that a run needs in order to continue from one step, in no strategy's own layout.
struct Checkpoint {
  std::int64_t step = 0;
  Fields state{};
  std::map<std::string, double> scalars{};  ///< such as the time; each is an attribute of the run file
  /// The bytes of arrays that are not part of the state, but may carry values from one step to the next.
  std::vector<std::vector<std::byte>> other_arrays{};
  /// Whether those hold addresses, which mean nothing to another process.
  bool holds_addresses = false;

  /// For a user's solver with a stop condition, whose scalar "stopped" is then negative.
  [[nodiscard]] bool is_stopped_by_nan() const {
    return scalars.contains("stopped") && scalars.at("stopped") < 0;
  }
};

/// For a run that has nothing left to do once it has its checkpoint.
inline std::future<Checkpoint> ready(Checkpoint checkpoint) {
  std::promise<Checkpoint> promise;
  promise.set_value(std::move(checkpoint));
  return promise.get_future();
}

struct RunArray {
  Range range;
  std::string name{};     ///< if it is part of the state
  bool is_exact = false;  ///< it is part of the state, and has no tolerance
};

/// A computation in progress. The strategy that it was started with must outlive it.
class Run {
 public:
  virtual ~Run() = default;

  /// Queues `steps` more steps or iterations.
  virtual void advance(std::int64_t steps) = 0;
  /// The steps taken, including those that are queued. It may wait.
  virtual std::int64_t step() = 0;
  /// The number of steps after which the run stopped by itself, as a solver that has converged does; nothing
  /// if it has not stopped. It may wait.
  virtual std::optional<std::int64_t> stopped_after() { return std::nullopt; }
  /// From 0 to 1, for a run whose length is not a number of steps.
  virtual std::optional<double> fraction_done() { return std::nullopt; }
  /// For a run over several ranks, waits until every rank has done what was queued.
  virtual void wait_for_ranks() {}

  /// Waits, and returns the whole state.
  virtual Fields state() = 0;
  /// Likewise, but only to be compared; see `SavedFor`.
  virtual Fields state_to_compare() { return state(); }
  /// Returns what else was gathered since the last call, such as probes. It may wait. Observations are
  /// compared between strategies as the state is, but they are not part of the state hash.
  virtual Fields take_observations() { return {}; }

  /// For the audits: the state of a user's solver, and then its other arrays, which no range need name.
  [[nodiscard]] virtual std::vector<RunArray> arrays() const { return {}; }

  /// Goes back to step 0, with the same buffers.
  virtual void restart() = 0;
  /// Waits, and copies the run. Any further work on the copy is deferred to `get()`, so that the
  /// caller can queue more steps first.
  virtual std::future<Checkpoint> save() = 0;
  /// Continues from what a run of the same case saved, under any strategy, with the bits of an unbroken run.
  virtual void restore(const Checkpoint& checkpoint) = 0;
};

}  // namespace lockstep
