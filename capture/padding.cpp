// Finds a pattern that holds apart from the padding of structs.
#include <algorithm>

#include <lockstep/capture/period.hpp>
#include <lockstep/core/difference.hpp>
#include <lockstep/core/support/stopwatch.hpp>

namespace lockstep::capture {
namespace {

/// `fills(launch, byte)` says which bytes of structs become `value`.
template <class Fills>
Step with_filled_structs(Step step, char value, Fills fills) {
  for (std::size_t index = 0; index < step.launches.size(); ++index) {
    Launch& launch = step.launches[index];
    for (std::size_t at = 0; launch.kernel && at < launch.kernel->in_struct.size(); ++at) {
      if (launch.kernel->in_struct[at] != 0 && fills(index, at)) launch.arguments[at] = value;
    }
  }
  return step;
}

/// Runs steps in three ways, which must agree: as they were recorded, as a pattern would replay them, and
/// with other values in the bytes that change. The last finds a value that matters only later, such as a
/// time.
class PaddingTest {
 public:
  enum class Result {
    passes,
    fails,
    fails_late,  ///< after so many steps that every other pattern would too
  };

  PaddingTest(const Recording& recording, const Pattern& pattern, Player& player, bool plays_all)
      : steps_(recording.steps),
        pattern_(pattern),
        player_(player),
        plays_all_(plays_all),
        first_(recording.can_rewind ? 0 : Pattern{0, pattern.period}.first_like(-recording.first)) {
    for (std::int64_t index = 0; index < pattern.length(); ++index) replayed_.push_back(steps_.at(index));
  }

  [[nodiscard]] Result result() const {
    const std::int64_t few = std::min(first_ + pattern_.lead + 2 * pattern_.period, steps_.size());
    if (!replay_agrees(plays_all_ ? std::min(Pattern::enough_steps, steps_.size()) : few))
      return Result::fails;
    if (!replay_agrees(steps_.size())) return plays_all_ ? Result::fails_late : Result::fails;

    std::int64_t end = few;
    const std::vector<Fields> expected = run(end, &replayed_);
    const Changes changes = find_changes();
    for (const char value : std::string_view("\x00\x01\x41\x7f\xc1\xff", 6)) {
      const std::vector<Step> filled = with_changes_filled(changes, value);
      if (!agree(expected, run(end, &filled))) return Result::fails;
    }
    return Result::passes;
  }

 private:
  using Changes = std::vector<std::vector<std::vector<bool>>>;  ///< by step of the pattern, launch and byte

  [[nodiscard]] bool replay_agrees(std::int64_t end) const {
    const std::vector<Fields> expected = run(end, nullptr);
    return agree(expected, run(end, &replayed_));
  }

  /// The state after 1, 4, 16 ... steps, and after the last, which `end` then follows. It plays the steps of
  /// `cycle` by the pattern, or else those of the recording.
  std::vector<Fields> run(std::int64_t& end, const std::vector<Step>* cycle) const {
    constexpr double most_seconds = 0.25;
    player_.restart();
    std::vector<Fields> states;
    const Stopwatch clock;
    for (std::int64_t step = first_, next = 1; step < end;) {
      const std::int64_t own = cycle != nullptr ? pattern_.first_like(step) : step;
      const bool goes_on =
          cycle != nullptr ? player_.play((*cycle)[own], own) : player_.play(steps_.at(own), own);
      const bool has_seen_all = ++step >= first_ + pattern_.lead + 2 * pattern_.period;
      if (!goes_on || (has_seen_all && cycle == nullptr && !plays_all_ && clock.seconds() > most_seconds))
        end = step;
      if (step - first_ != next && step != end) continue;
      states.push_back(player_.state());
      next *= 4;
    }
    return states;
  }

  static bool agree(const std::vector<Fields>& expected, const std::vector<Fields>& actual) {
    return std::ranges::equal(expected, actual,
                              [](const Fields& a, const Fields& b) { return !first_difference(a, b); });
  }

  /// Addresses stay, since a wild one could end the process.
  [[nodiscard]] std::vector<Step> with_changes_filled(const Changes& changes, char value) const {
    std::vector<Step> filled;
    for (const Step& step : replayed_) {
      filled.push_back(with_filled_structs(step, value, [&](std::size_t launch, std::size_t at) {
        return changes[filled.size()][launch][at] && !player_.is_in_an_address(step.launches[launch], at);
      }));
    }
    return filled;
  }

  [[nodiscard]] Changes find_changes() const {
    Changes changes(pattern_.length());
    for (std::int64_t index = 0; index < steps_.size(); ++index) {
      const std::int64_t own = pattern_.first_like(index);
      const Step step = steps_.at(index);
      changes[own].resize(step.launches.size());
      for (std::size_t launch = 0; launch < step.launches.size(); ++launch) {
        const std::string& now = step.launches[launch].arguments;
        changes[own][launch].resize(now.size());
        for (std::size_t at = 0; at < now.size(); ++at) {
          if (now[at] != replayed_[own].launches[launch].arguments[at]) changes[own][launch][at] = true;
        }
      }
    }
    return changes;
  }

  const Steps& steps_;
  Pattern pattern_;
  Player& player_;
  bool plays_all_;
  std::int64_t first_;  ///< the index of a step that is in phase with the state that a restart gives
  std::vector<Step> replayed_;
};

}  // namespace

Repetition find_repetition(const Recording& recording, Player& player, bool moves_addresses) {
  const Patterns exact = find_patterns(recording, recording.steps);
  Repetition found{.pattern = exact.shortest(), .variation = exact.variation};
  // A longer one is not yet final: padding may well take two values in turn, or differ in the first step.
  if (recording.declares_variation || (found.pattern && found.pattern->length() == 1)) return found;

  Steps blanked;
  for (std::int64_t index = 0; index < recording.steps.size(); ++index)
    blanked.add(with_filled_structs(recording.steps.at(index), 0, [](auto...) { return true; }));
  const Patterns loose = find_patterns(recording, blanked);
  if (loose.all.empty()) found.variation = loose.variation;
  for (const Pattern& one : loose.all) {
    if (found.pattern && one.length() >= found.pattern->length()) break;
    const PaddingTest::Result result = PaddingTest(recording, one, player, moves_addresses).result();
    if (result == PaddingTest::Result::passes) return {one, true, found.variation};
    if (result == PaddingTest::Result::fails_late) break;
  }
  return found;
}

}  // namespace lockstep::capture
