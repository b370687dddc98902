#pragma once

#include <lockstep/io/run_layout.hpp>

namespace lockstep {

/// Keeps the newest checkpoint of a run that is fit to store, and finds the step at which a state went bad.
///
/// For a built-in workload, any value that is not finite ends the run. A user's state may pass through
/// infinities, as the distances of a search do, so only a NaN ends its run early, and not even that if it
/// started with one. Either way the last state must be finite. All of this is collective.
class StateWatch {
 public:
  StateWatch(const Description& description, const RunLayout& layout, Run& run)
      : ranks_(*description.ranks),
        layout_(layout),
        run_(run),
        allows_infinities_(description.allows_infinities) {}

  /// Takes the run's newest checkpoint. Throws `CheckError` if the first one is bad. If a later one is, it
  /// bisects, which moves the run, and returns the reason to end; `kept` is then the step before.
  std::optional<std::string> inspect(Checkpoint now);
  /// The same for a run that has taken its last step.
  std::optional<std::string> inspect_end();

  /// Empty before the first inspection.
  [[nodiscard]] const std::optional<Checkpoint>& kept() const { return kept_; }

 private:
  [[nodiscard]] std::optional<std::string> find(const Fields& state, BadValues bad) const;
  std::string bisect(BadValues bad, std::int64_t bad_step, std::string where);

  const Ranks& ranks_;
  const RunLayout& layout_;
  Run& run_;
  bool allows_infinities_;
  bool started_with_nan_ = false;
  std::optional<Checkpoint> kept_;
  std::optional<std::string> kept_not_finite_;  ///< where
  /// While `kept_` is not finite, the last one that was. It is not kept if the run started with infinities.
  std::optional<Checkpoint> last_finite_;
  bool started_finite_ = true;
};

}  // namespace lockstep
