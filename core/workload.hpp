#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <lockstep/core/field.hpp>
#include <lockstep/core/strategy.hpp>

namespace lockstep {

/// A computation under way. The strategy that it was started with must outlive it.
class Run {
 public:
  virtual ~Run() = default;

  /// Queues `steps` more steps or iterations.
  virtual void advance(std::int64_t steps) = 0;
  /// If the run has stopped by itself, as a solver that has converged does: after how many steps. It may
  /// wait.
  virtual std::optional<std::int64_t> stopped_after() { return std::nullopt; }
  /// Where a run is split, waits until every rank has done what was queued.
  virtual void wait_for_ranks() {}
  /// Goes back to step 0, with the same buffers.
  virtual void restart() = 0;
  /// Waits, and returns the whole state.
  virtual Fields state() = 0;
  /// Waits, and returns what else was gathered since the last call, such as probes. It is compared between
  /// strategies as the state is, but it is no part of the state hash.
  virtual Fields take_observations() { return {}; }
};

/// A check of accuracy that shares no code with the kernels. Agreement alone is not correctness.
struct AccuracyCheck {
  struct Outcome {
    bool passed = false;
    std::string detail;  ///< what was measured, beside its limit
  };

  std::string name;
  std::function<Outcome(const StrategyKind&)> check;
  bool takes_long = false;  ///< so `bench` leaves it to `verify`
};

/// What `lockstep run` asks of a workload.
struct RunRequest {
  std::filesystem::path out;
  bool resume = false;
  std::string strategy;  ///< its name, and the processor's, for the file's attributes
  std::string device;
  /// Called now and then with the share of the run that is done, and the steps. If it returns false, the run
  /// saves a checkpoint and throws `Interrupted`.
  std::function<bool(double share, std::int64_t steps)> progress = [](double, std::int64_t) { return true; };
};

/// The least that one step must do at some grain, which gives the floors under its time.
struct StepCost {
  double bytes_moved = 0;  ///< read from memory plus written to it
  double fp64_instructions = 0;
};

/// One case of a solver: it says what is computed.
class Workload {
 public:
  virtual ~Workload() = default;

  /// The size of the problem in a few words: "50,001 points, 36 modes".
  [[nodiscard]] virtual std::string size() const = 0;
  /// The steps of the whole case, or the most that it may take.
  [[nodiscard]] virtual std::int64_t steps() const = 0;
  /// The steps after which states are compared and hashed. It depends on the case alone.
  [[nodiscard]] virtual std::int64_t verify_steps() const = 0;
  [[nodiscard]] virtual std::optional<StepCost> step_cost(const Target& /*target*/) const {
    return std::nullopt;
  }

  /// False if a vendor's library computes part of it on a GPU. Such a library promises no match with a CPU,
  /// so `stream` becomes the reference, and no hash is recorded.
  [[nodiscard]] virtual bool portable() const { return true; }

  /// True for a user's own, whose ranges and whose determinism `verify` checks on every run.
  [[nodiscard]] virtual bool needs_audit() const { return false; }
  /// False if its plans are known to hold more than independent calls.
  [[nodiscard]] virtual bool may_be_calls() const { return false; }
  /// What is likely to spoil the result of the whole case, each with its remedy.
  [[nodiscard]] virtual std::vector<std::string> warnings() const { return {}; }

  /// Why there is no plan for `target`, if there is none.
  [[nodiscard]] virtual std::optional<std::string> refusal(const Target& target) const = 0;
  /// Throws `EnvironmentError` if a run for `target` would not fit in memory. It allocates nothing.
  virtual void require_memory(const Target& /*target*/) const {}

  /// The memory of a run under `cpu`, if such runs are slow and several may share the machine, each on a
  /// thread.
  [[nodiscard]] virtual std::optional<double> reference_bytes() const { return std::nullopt; }
  [[nodiscard]] virtual std::unique_ptr<Run> start(Strategy& strategy) const = 0;
  /// Frees what runs share, such as tables. Runs under way keep what they need.
  virtual void release_caches() const {}
  [[nodiscard]] virtual std::vector<AccuracyCheck> gates() const = 0;

  /// Throws `InputError` unless this case can go on from the run in `file`.
  virtual void check_resumable(const std::filesystem::path& file) const = 0;
  /// Whether `file` holds the whole of this very case, run without failure.
  [[nodiscard]] virtual bool is_finished(const std::filesystem::path& file) const = 0;
  /// Runs the whole case and writes its run file. Returns a line that sums up the result.
  virtual std::string run_to_file(Strategy& strategy, const RunRequest& request) const = 0;
};

/// A workload, and the case that it came from.
struct NamedCase {
  std::string name;
  std::string kind;         ///< the case's `workload` key
  std::string fingerprint;  ///< of its keys and values
  std::shared_ptr<const Workload> workload;
  std::string point{};  ///< on the axes, if there are any: "grid.points:1001"

  [[nodiscard]] std::string label() const { return point.empty() ? name : name + "/" + point; }
};

/// Why `kind` cannot run `workload`, if it cannot.
inline std::optional<std::string> refusal(const StrategyKind& kind, const Workload& workload) {
  if (!kind.unavailable && kind.only_calls && !workload.may_be_calls())
    return "the workload is not made of independent calls";
  return kind.unavailable ? kind.unavailable : workload.refusal(kind.target);
}

}  // namespace lockstep
