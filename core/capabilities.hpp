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

/// For a user's solver, whose `launch` operations hide their kernels.
struct HasLaunchOperations : Capability {
  /// Captures each once, so that runs that start later count its launches. It needs a GPU.
  virtual void look_inside() const = 0;
};

/// What watching and capturing an adopted step have shown.
struct StepSurvey {
  std::optional<std::string> not_repeatable{};  ///< why a second run differs from the first; then none starts
  std::optional<std::string> not_captured{};    ///< why only its own function can run it
  std::optional<std::string> variation{};       ///< a launch that changes without a short period
  std::string summary{};                        ///< of the captures, and of the steps that they cover
  bool declares_variation = false;
  bool can_seek = false;

  [[nodiscard]] bool varies() const { return declares_variation || variation.has_value(); }
};

struct HasAdoptedStep : Capability {
  /// The first call runs some steps, on the current GPU.
  [[nodiscard]] virtual StepSurvey survey() const = 0;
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
/// Before a run under `kind` whose counters matter.
void count_inner_launches(const StrategyKind& kind, const Workload& workload);
std::vector<AccuracyCheck> accuracy_checks_of(const Workload& workload);
std::vector<std::string> warnings_of(const Workload& workload);

}  // namespace lockstep
