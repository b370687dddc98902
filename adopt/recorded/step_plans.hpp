#pragma once

#include <map>

#include <lockstep/capture/record/recorded_run.hpp>
#include <lockstep/core/plan.hpp>

namespace lockstep::record {

/// The steps of a window as plans. Each stretch between two of the host's calls is a segment that may become
/// a graph, and each of those calls is a segment of its own.
class StepPlans {
 public:
  /// Gives the operation that replays one, or nothing to leave it out.
  using Binder = std::function<std::optional<Op>(const Operation&)>;
  enum class Graphs {
    by_position,   ///< the stretches at one place in the step share a slot, whatever their arguments
    by_arguments,  ///< only equal ones do
  };

  StepPlans(const Window& window, const Binder& bind, Graphs graphs);

  [[nodiscard]] const Plan& at(std::int64_t step) const { return plans_.at(numbers_.at(step)); }
  /// At least one step and at most `most`, as far as they repeat.
  [[nodiscard]] Loop loop_from(std::int64_t step, std::int64_t most) const;
  /// As many as `most`, whether they repeat or not.
  [[nodiscard]] Loop all_from(std::int64_t step, std::int64_t most) const;
  /// The most segments that share a slot.
  [[nodiscard]] std::size_t most_variants() const;

 private:
  [[nodiscard]] Plan plan_of(const Window& window, std::size_t first, std::size_t end, const Binder& bind);
  [[nodiscard]] Segment shared(std::size_t position, std::vector<Op> ops, Edges edges);

  Graphs graphs_;
  std::vector<Plan> plans_;           ///< that differ
  std::vector<std::size_t> numbers_;  ///< of each step's
  std::vector<std::vector<Segment>> slots_;
  std::multimap<std::size_t, std::size_t> slots_at_;  ///< by position
};

}  // namespace lockstep::record
