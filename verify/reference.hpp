// Which strategy is the reference, and whether a run agrees with it.
#pragma once

#include <functional>

#include <lockstep/core/difference.hpp>
#include <lockstep/core/workload.hpp>
#include <lockstep/strategies/registry.hpp>
#include <lockstep/verify/verdict.hpp>

namespace lockstep {

/// `cpu` or `stream`, for one process.
StrategyKind plain_kind(const Registry& registry, Place place);
/// The same, but its workload cuts the work as for `target`.
StrategyKind plain_kind(const Registry& registry, const Target& target);
/// The strategy that the others are compared with. For the check before a run, give the place `of_a_run`:
/// there a user's solver is compared with plain launches, since the CPU would take far longer than the run.
StrategyKind reference_for(const Registry& registry, const Workload& workload,
                           std::optional<Place> of_a_run = {});

/// All that is compared of a run.
struct Outcome {
  Fields state;
  Fields observations{};

  static Outcome of(Run& run) { return {run.state_to_compare(), run.take_observations()}; }
  /// Of a fresh run.
  static Outcome after(std::int64_t steps, const Workload& workload, const StrategyKind& kind);
};

std::optional<Difference> first_difference(const Outcome& expected, const Outcome& actual);

struct Agreement {
  Verdict verdict;                         ///< identical, within_tolerance, differs or not_deterministic
  std::optional<Difference> difference{};  ///< for the last two

  [[nodiscard]] bool holds() const { return !difference; }
  /// If it does not hold: "it differs from cpu at ...", or "two runs under cpu differ at ...".
  [[nodiscard]] std::string complaint(const std::string& reference) const;
};

/// It takes `expected` on trust, where `Reference` does not.
Agreement agreement_of(const Outcome& expected, const Outcome& actual);

/// Holds other runs to the outcome of the reference. It blames none before the reference has agreed with
/// itself.
class Reference {
 public:
  /// `run_again` repeats the run that gave `expected`, and is called at most once. `expected` must outlive
  /// this.
  Reference(const Outcome& expected, std::function<Outcome()> run_again)
      : expected_(expected), run_again_(std::move(run_again)) {}

  Agreement judge(const Outcome& actual);
  /// Of a second run of the reference.
  const Agreement& with_itself();

 private:
  const Outcome& expected_;
  std::function<Outcome()> run_again_;
  std::optional<Agreement> with_itself_;
};

}  // namespace lockstep
