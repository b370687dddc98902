#include <fmt/format.h>

#include <lockstep/capture/period.hpp>
#include <lockstep/core/support/text.hpp>

namespace lockstep::capture {

std::string describe_change(const Recording& recording, const Steps& steps, std::int64_t index,
                            std::int64_t earlier) {
  const std::vector<std::string> changes = steps.at(index).changes_since(steps.at(earlier));
  return fmt::format(
      "step {} differs from step {}: {}{}", recording.first + index + 1, recording.first + earlier + 1,
      changes.at(0),
      changes.size() > 1 ? fmt::format(" (and {})", counted(std::ssize(changes) - 1, "more change")) : "");
}

Patterns find_patterns(const Recording& recording, const Steps& steps) {
  Patterns found;
  // Without a way back to step 0, a run could never take the first steps again.
  const std::int64_t longest_lead = recording.can_rewind ? Pattern::longest_lead : 0;
  for (std::int64_t length = 1; length <= longest_lead + Pattern::longest_period; ++length) {
    for (std::int64_t lead = 0; lead < length && lead <= longest_lead; ++lead) {
      if (length - lead <= Pattern::longest_period) found.all.push_back({lead, length - lead});
    }
  }

  std::size_t fewest_changes = SIZE_MAX;
  for (std::int64_t index = 0; index < steps.size() && !found.all.empty(); ++index) {
    // A change that comes late explains more than the early ones, which only rule out other periods.
    if (index >= Pattern::enough_steps) fewest_changes = SIZE_MAX;
    std::erase_if(found.all, [&](const Pattern& pattern) {
      const std::int64_t earlier = pattern.first_like(index);
      if (steps.are_same(earlier, index)) return false;
      // The fewest changes leave out those that a longer period accounts for, such as swapped pointers.
      const std::size_t changes = steps.at(index).changes_since(steps.at(earlier)).size();
      if (changes >= fewest_changes) return true;
      fewest_changes = changes;
      found.variation = describe_change(recording, steps, index, earlier);
      return true;
    });
  }
  std::erase_if(found.all, [&](const Pattern& one) {
    return one.lead + (recording.covers_the_case && recording.can_rewind ? 1 : 2) * one.period > steps.size();
  });
  return found;
}

}  // namespace lockstep::capture
