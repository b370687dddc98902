#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <lockstep/core/ranks/ranks.hpp>
#include <lockstep/core/run.hpp>
#include <lockstep/core/step_cost.hpp>
#include <lockstep/core/strategy.hpp>

namespace lockstep {

/// The steps between writes to a run file. 0 means no snapshots, and a checkpoint about once a minute.
struct OutputSchedule {
  std::int64_t snapshot_every = 0;
  std::int64_t checkpoint_every = 0;
};

/// Whose solver a workload is, and who launches its kernels.
enum class Origin {
  built_in,
  plan,       ///< a user's `Definition`, which runs on the CPU too
  gpu_plan,   ///< one that is `device_only`, so the user's own code may launch its kernels
  adopted,    ///< a user's whole step, which declares no ranges
  framework,  ///< such a step that a framework like PyTorch captures
  recorded,   ///< some steps of a whole program, which `record` has kept
};

/// The plain facts about one case.
struct Description {
  std::string size;               ///< in a few words: "50,001 points, 36 modes"
  std::int64_t steps = 0;         ///< of the whole case, or the most that it may take
  std::int64_t verify_steps = 0;  ///< after which states are compared and hashed

  /// Why its bits may differ between processors, if they may. In that case `stream` is the reference, and no
  /// state hash is recorded.
  std::optional<std::string> not_portable{};
  Origin origin = Origin::built_in;
  bool may_be_calls = false;     ///< its plans may consist of independent calls
  bool has_tolerance = false;    ///< its states agree within one, so their hashes mean nothing
  bool promises_period = false;  ///< of the user's own launches
  /// The memory that one run under `cpu` needs. It is set if such runs are slow, and several may run at
  /// once on separate threads.
  std::optional<double> reference_bytes{};

  std::string resolved_case{};  ///< as TOML, with every default written out
  std::string steps_key{};      ///< the key that gives `steps`
  /// The other keys that may change when a run is resumed.
  std::vector<std::string> free_keys{"output.checkpoint_every"};
  OutputSchedule schedule{};
  std::vector<std::filesystem::path> input_files{};  ///< that the case names; no output may replace one
  bool dataset_for_each_field = false;   ///< the run file has /state/NAME, and not a single /state
  bool allows_infinities = false;        ///< in the state, before its last step
  const Ranks* ranks = &Ranks::alone();  ///< those that share its state

  [[nodiscard]] bool portable() const { return !not_portable; }
  [[nodiscard]] bool is_users() const { return origin >= Origin::plan; }
  [[nodiscard]] bool may_launch_itself() const { return origin >= Origin::gpu_plan; }
  [[nodiscard]] bool is_adopted() const { return origin >= Origin::adopted; }
};

/// A check against a known answer that shares no code with the kernels. Agreement alone is not correctness.
struct AccuracyCheck {
  struct Outcome {
    bool passed = false;
    std::string detail;  ///< what was measured, beside its limit
  };

  std::string name;
  std::function<Outcome(const StrategyKind&)> check;
  bool takes_long = false;  ///< so `bench` leaves it to `verify`
};

/// A graph whose costs of building, instantiating, updating and replaying `bench` should measure.
struct SampleGraph {
  std::string form;
  int nodes = 0;
  std::function<Segment()> make;  ///< on the current GPU, with new buffers on each call
};

class RunLayout;
namespace capture {
struct Recording;
}
namespace record {
class Replay;
}

/// One case of a solver: it says what is computed. Only the first two functions must be given.
class Workload {
 public:
  enum class Keeping { kernels, kinds_of_operation };

  Workload() = default;
  virtual ~Workload() = default;
  Workload(const Workload&) = delete;
  Workload& operator=(const Workload&) = delete;

  [[nodiscard]] virtual Description describe() const = 0;
  [[nodiscard]] virtual std::unique_ptr<Run> start(Strategy& strategy) const = 0;

  /// Why there is no plan for `target`, if there is none. By default there are no hand-fused kernels.
  [[nodiscard]] virtual std::optional<std::string> refusal(const Target& target) const;
  [[nodiscard]] virtual std::vector<AccuracyCheck> accuracy_checks() const { return {}; }
  /// Zeros if it is not known.
  [[nodiscard]] virtual StepCost step_cost(const Target& /*target*/) const { return {}; }
  /// Throws `EnvironmentError` if a run for `target` would not fit in memory. It allocates nothing.
  virtual void require_memory(const Target& /*target*/) const {}
  /// Frees what runs share, such as tables. Runs in progress keep what they need.
  virtual void release_caches() const {}
  /// What is likely to spoil the result of the whole case, each with its remedy.
  [[nodiscard]] virtual std::vector<std::string> warnings() const { return {}; }
  /// A few words on a run that has ended. Throws `CheckError` if it ended without its result.
  [[nodiscard]] virtual std::string summarize(const Checkpoint& last) const;
  [[nodiscard]] virtual std::vector<SampleGraph> sample_graphs() const { return {}; }
  /// A built-in case may be too large to check before every run. This is the case on a small grid, for one
  /// process; null if the case itself must be checked.
  [[nodiscard]] virtual std::unique_ptr<Workload> reduced(Keeping /*keeping*/) const { return nullptr; }
  /// What the user's own code launches; null if there is no such code. Unless there is a recording, it
  /// records the first steps on the current GPU. Runs that start later count those launches, and refuse a
  /// strategy that would get them wrong.
  [[nodiscard]] virtual const capture::Recording* recording() const { return nullptr; }
  /// Makes that recording cover a run of so many steps. No run may be in progress.
  virtual void record(std::int64_t /*steps*/) const {}
  /// Null unless its origin is `recorded`. It then has no such recording of Lockstep's own.
  [[nodiscard]] virtual const lockstep::record::Replay* replay() const { return nullptr; }
  /// For a user's solver, a hash that changes with its code, its arguments and its tables, which no key of
  /// the case shows. It may also change when no result does. It may start a recording.
  [[nodiscard]] virtual std::optional<std::string> identity() const { return std::nullopt; }
  /// For a user's solver that has run, and whose step Odeint has recorded: the same, but recorded at the t of
  /// so many steps later. Otherwise null.
  [[nodiscard]] virtual std::unique_ptr<Workload> recorded_later(std::int64_t /*steps*/) const {
    return nullptr;
  }
  /// For run files that hold more than the state; see io/run_layout.hpp.
  [[nodiscard]] virtual std::shared_ptr<RunLayout> run_layout() const { return nullptr; }
};

/// For a workload that represents the shares of several ranks. Each rank has a processor of its own, so each
/// is asked about its own strategy of that kind.
struct SpansRanks {
  virtual ~SpansRanks() = default;
  [[nodiscard]] virtual std::optional<std::string> refusal_on_ranks(const StrategyKind& kind) const = 0;
  virtual void require_memory_on_ranks(const StrategyKind& kind) const = 0;
};

/// Why `kind` cannot run `workload`, if it cannot.
std::optional<std::string> refusal(const StrategyKind& kind, const Workload& workload);
/// Throws `EnvironmentError` if a run under `kind` is known not to fit in memory.
void require_memory(const StrategyKind& kind, const Workload& workload);
/// The same question, without the exception.
bool fits_in_memory(const StrategyKind& kind, const Workload& workload);
/// Before a run under `kind` whose counters or results matter.
void record_for(const StrategyKind& kind, const Workload& workload);

/// A workload, and the case that it came from.
struct NamedCase {
  std::string name;
  std::string kind;         ///< the case's `workload` key
  std::string fingerprint;  ///< of its keys and values
  std::shared_ptr<const Workload> workload;
  std::string point{};  ///< on the axes, if there are any: "grid.points:1001"

  [[nodiscard]] std::string label() const { return point.empty() ? name : name + "/" + point; }
};

}  // namespace lockstep
