// What a workload may offer beyond `Workload`. Ask for one with `Workload::as`, or use the functions at the
// end, which also know what to do without it. io/run_layout.hpp has one more.
#pragma once

#include <functional>

#include <lockstep/core/step_cost.hpp>
#include <lockstep/core/workload.hpp>

namespace lockstep {

/// A capability is a base of its workload, and is never deleted by itself.
class Capability {
 protected:
  Capability() = default;
  virtual ~Capability() = default;
};

struct HasCostModel : Capability {
  [[nodiscard]] virtual bool knows_cost() const { return true; }
  [[nodiscard]] virtual StepCost step_cost(const Target& target) const = 0;
};

struct HasMemoryModel : Capability {
  /// Throws `EnvironmentError` if a run for `target` would not fit in memory. It allocates nothing.
  virtual void require_memory(const Target& target) const = 0;
};

struct HasCaches : Capability {
  /// Frees what runs share, such as tables. Runs in progress keep what they need.
  virtual void release_caches() const = 0;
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

struct HasAccuracyChecks : Capability {
  [[nodiscard]] virtual std::vector<AccuracyCheck> accuracy_checks() const = 0;
};

struct HasWarnings : Capability {
  /// What is likely to spoil the result of the whole case, each with its remedy.
  [[nodiscard]] virtual std::vector<std::string> warnings() const = 0;
};

struct HasSummary : Capability {
  /// A few words on a run that has ended. Throws `CheckError` if it ended without its result.
  [[nodiscard]] virtual std::string summarize(const Checkpoint& last) const = 0;
};

/// A graph whose costs of building, instantiating, updating and replaying `bench` should measure.
struct SampleGraph {
  std::string form;
  int nodes = 0;
  std::function<Segment()> make;  ///< on the current GPU, with new buffers on each call
};

struct HasSampleGraphs : Capability {
  [[nodiscard]] virtual std::vector<SampleGraph> sample_graphs() const = 0;
};

/// A fault that an audit has found, or a warning.
struct Finding {
  enum class Harm {
    none,          ///< it is a warning
    if_reordered,  ///< only the strategies that run each operation in turn, as it is, are right
    always,
  };

  Harm harm = Harm::always;
  std::string verdict;  ///< a word or two: "RACE"
  std::string detail;   ///< with the likely cause and the remedy
};

/// What watching and capturing a user's own launch code have shown.
struct StepSurvey {
  std::optional<Finding> fault{};               ///< in the user's own loop
  std::optional<std::string> not_repeatable{};  ///< why a second run differs from the first; then none starts
  std::optional<std::string> not_captured{};    ///< why some of it can only be called
  std::optional<std::string> variation{};       ///< a launch that changes without a short period
  std::string summary{};                        ///< of the captures, and of the steps that they cover
  std::int64_t steps_of_all_forms = 0;          ///< after so many, no step is unlike the earlier ones
  bool has_host_state = false;                  ///< some `launch` operation queues other work in later steps
  bool may_race = false;  ///< it is not repeatable, but its nodes can be run one at a time to find out why
  bool declares_variation = false;
  bool can_seek = false;
  bool prepares_replays = false;  ///< its framework queues work of its own before each replay
  std::optional<Finding> warning{};
  std::optional<std::string> not_watched{};  ///< why its CUDA calls could not be seen

  [[nodiscard]] bool varies() const { return declares_variation || variation.has_value(); }
};

/// For a user's solver, whose own code may launch its kernels.
struct HasForeignCode : Capability {
  /// The first call runs some steps, on the current GPU. Runs that start later count the launches of that
  /// code, and refuse a strategy that would get it wrong. If there is no such code, the survey is empty.
  [[nodiscard]] virtual StepSurvey survey() const = 0;
};

/// Its whole step is such code, and declares no ranges.
struct HasAdoptedStep : HasForeignCode {};

/// For a built-in workload, whose cases may be too large to check before every run.
struct HasReducedCase : Capability {
  enum class Keeping { kernels, kinds_of_operation };

  /// The case on a small grid, for one process.
  [[nodiscard]] virtual std::unique_ptr<Workload> reduced(Keeping keeping) const = 0;
};

/// For a workload that represents the shares of several ranks. Each rank has a processor of its own, so each
/// is asked about its own strategy of that kind.
struct SpansRanks : Capability {
  [[nodiscard]] virtual std::optional<std::string> refusal_on_ranks(const StrategyKind& kind) const = 0;
  virtual void require_memory_on_ranks(const StrategyKind& kind) const = 0;
};

/// Why `kind` cannot run `workload`, if it cannot.
std::optional<std::string> refusal(const StrategyKind& kind, const Workload& workload);
/// Throws `EnvironmentError` if a run under `kind` is known not to fit in memory.
void require_memory(const StrategyKind& kind, const Workload& workload);
/// The same question, without the exception.
bool fits_in_memory(const StrategyKind& kind, const Workload& workload);
void release_caches(const Workload& workload);
/// Before a run under `kind` whose counters or results matter.
void survey_for(const StrategyKind& kind, const Workload& workload);
std::vector<AccuracyCheck> accuracy_checks_of(const Workload& workload);
std::vector<std::string> warnings_of(const Workload& workload);

}  // namespace lockstep
