#include <algorithm>

#include <fmt/format.h>

#include <lockstep/core/captured_node.hpp>
#include <lockstep/core/support/text.hpp>
#include <lockstep/solver/custom/repetition.hpp>

namespace lockstep::custom {
namespace {

/// At least one, for segments that differ.
std::vector<std::string> changes_between(const Segment& before, const Segment& now) {
  std::vector<std::string> changes;
  const std::size_t shared = std::min(before.ops().size(), now.ops().size());
  for (std::size_t i = 0; i < shared; ++i) {
    const Op& old = before.ops()[i];
    const Op& op = now.ops()[i];
    if (op.same_work(old)) continue;
    if (op.name != old.name) {
      changes.push_back(fmt::format("launch {} is '{}', and was '{}'", i + 1, op.name, old.name));
    } else if (captured_node(op)->form != captured_node(old)->form) {
      changes.push_back(fmt::format("launch {}, '{}', has another size or other attributes", i + 1, op.name));
    } else {
      for (const std::string& change : captured_node(op)->changes_since(*captured_node(old)))
        changes.push_back(fmt::format("in '{}', {}", op.name, change));
    }
  }
  if (now.ops().size() > shared) changes.push_back("it also launches '" + now.ops()[shared].name + "'");
  if (before.ops().size() > shared)
    changes.push_back("it does not launch '" + before.ops()[shared].name + "'");
  if (changes.empty()) changes.emplace_back("its launches wait for each other in another way");
  return changes;
}

}  // namespace

Repetition::Repetition(std::int64_t first, bool may_lead) : first_(first) {
  for (std::int64_t length = 1; length <= longest_lead + longest_period; ++length) {
    for (std::int64_t lead = 0; lead < length && lead <= (may_lead ? longest_lead : 0); ++lead) {
      if (length - lead <= longest_period) possible_.push_back({lead, length - lead});
    }
  }
}

void Repetition::add(const Segment& step) {
  if (count_ < longest_lead + longest_period) early_.push_back(step);
  // A change that comes late explains more than the early ones, which only rule out other periods.
  const bool is_late = count_ >= enough_steps;
  if (is_late && !possible_.empty()) changes_in_variation_ = 0;
  std::erase_if(possible_, [&](const Pattern& pattern) {
    if (count_ < pattern.lead + pattern.period) return false;
    const std::int64_t earlier = pattern.first_like(count_);
    if (step == early_[earlier]) return false;
    note_break(earlier, step);
    return true;
  });
  ++count_;
}

// The fewest changes leave out those that a longer period accounts for, such as swapped pointers.
void Repetition::note_break(std::int64_t earlier, const Segment& step) {
  const std::vector<std::string> changes = changes_between(early_[earlier], step);
  if (changes_in_variation_ != 0 && changes.size() >= changes_in_variation_) return;
  changes_in_variation_ = changes.size();
  variation_ =
      fmt::format("step {} differs from step {}: {}", first_ + count_ + 1, first_ + earlier + 1, changes[0]);
  if (changes.size() > 1)
    variation_ += fmt::format(" (and {})", counted(std::ssize(changes) - 1, "more change"));
}

std::vector<Repetition::Pattern> Repetition::patterns(bool are_all) const {
  std::vector<Pattern> seen = possible_;
  std::erase_if(seen, [&](const Pattern& one) { return one.lead + (are_all ? 1 : 2) * one.period > count_; });
  return seen;
}

std::optional<Repetition::Pattern> Repetition::pattern(bool are_all) const {
  const std::vector<Pattern> seen = patterns(are_all);
  return seen.empty() ? std::nullopt : std::optional(seen.front());
}

const Segment& Repetition::at(const Pattern& pattern, std::int64_t steps_done) const {
  const std::int64_t index = steps_done - first_;
  if (index >= 0 && index < pattern.lead) return early_.at(index);
  return early_.at(pattern.lead +
                   ((index - pattern.lead) % pattern.period + pattern.period) % pattern.period);
}

}  // namespace lockstep::custom
