#include <fmt/format.h>

#include <lockstep/capture/period.hpp>
#include <lockstep/core/support/text.hpp>

namespace lockstep::capture {
namespace {

/// The shortest period of the steps from `lead` on, by the longest start of theirs that they also end with.
std::int64_t shortest_period(const Steps& steps, std::int64_t lead) {
  std::vector<std::int64_t> borders(steps.size() - lead);
  for (std::int64_t i = 1, border = 0; i < std::ssize(borders); ++i) {
    while (border > 0 && !steps.are_same(lead + i, lead + border)) border = borders[border - 1];
    if (steps.are_same(lead + i, lead + border)) ++border;
    borders[i] = border;
  }
  return std::ssize(borders) - borders.back();
}

/// A period of any length must fit twice into the steps, unless it was promised and they are the whole run.
std::vector<Pattern> long_patterns(const Recording& recording, const Steps& steps,
                                   std::int64_t longest_lead) {
  const std::int64_t promised_for_all =
      recording.covers_the_case && recording.can_rewind ? recording.promised_period : 0;
  std::vector<Pattern> found;
  for (std::int64_t lead = 0; lead <= longest_lead && lead < steps.size(); ++lead) {
    const std::int64_t period = shortest_period(steps, lead);
    if (lead + 2 * period <= steps.size() || period <= promised_for_all) found.push_back({lead, period});
  }
  return found.empty() ? found : std::vector{std::ranges::min(found, {}, &Pattern::length)};
}

}  // namespace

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
  for (std::int64_t length = 1; length <= longest_lead + Pattern::longest_short_period; ++length) {
    for (std::int64_t lead = 0; lead < length && lead <= longest_lead; ++lead) {
      if (length - lead <= Pattern::longest_short_period) found.all.push_back({lead, length - lead});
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
  // A framework keeps the memory of only its first captures.
  if (found.all.empty() && recording.origin != Origin::framework)
    found.all = long_patterns(recording, steps, longest_lead);
  return found;
}

}  // namespace lockstep::capture
