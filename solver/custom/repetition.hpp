#pragma once

#include <lockstep/core/plan.hpp>

namespace lockstep::custom {

/// Finds whether the captures of consecutive steps repeat: with a short period, after a few that differ.
class Repetition {
 public:
  static constexpr std::int64_t longest_lead = 8, longest_period = 8;
  /// With so many steps, every pattern has been seen twice.
  static constexpr std::int64_t enough_steps = longest_lead + 2 * longest_period;

  struct Pattern {
    std::int64_t lead, period;

    /// The first step that this one repeats.
    [[nodiscard]] std::int64_t first_like(std::int64_t step) const {
      return step < lead ? step : lead + (step - lead) % period;
    }
  };

  /// `first` is the number of steps before the first that is added.
  Repetition(std::int64_t first, bool may_lead);

  void add(const Segment& step);

  /// The shortest that all the steps so far follow, and that has been seen twice. If those steps `are_all`,
  /// once is enough.
  [[nodiscard]] std::optional<Pattern> pattern(bool are_all) const;
  /// All such, the shortest first.
  [[nodiscard]] std::vector<Pattern> patterns(bool are_all) const;
  /// The capture of the step that follows `steps_done` others.
  [[nodiscard]] const Segment& at(const Pattern& pattern, std::int64_t steps_done) const;
  /// If there is no pattern, the change that best explains why.
  [[nodiscard]] const std::string& variation() const { return variation_; }

 private:
  void note_break(std::int64_t earlier, const Segment& step);

  std::int64_t first_, count_ = 0;
  std::vector<Segment> early_;
  std::vector<Pattern> possible_;  ///< the shortest first
  std::string variation_;
  std::size_t changes_in_variation_ = 0;
};

}  // namespace lockstep::custom
