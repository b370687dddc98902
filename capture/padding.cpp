// Finds a pattern that holds apart from the padding of structs.
#include <algorithm>

#include <lockstep/capture/described_steps.hpp>
#include <lockstep/capture/period.hpp>
#include <lockstep/core/difference.hpp>
#include <lockstep/core/support/long_task.hpp>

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

struct Memory {
  Fields state, others;

  /// Whether the state differs, and then whether each of the others does.
  [[nodiscard]] std::vector<bool> differences(const Memory& actual) const {
    std::vector<bool> found{first_difference(state, actual.state).has_value()};
    for (std::size_t i = 0; i < others.size(); ++i)
      found.push_back(first_difference({others[i]}, {actual.others.at(i)}).has_value());
    return found;
  }
};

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

  PaddingTest(const Recording& recording, const Pattern& pattern, Player& player)
      : steps_(recording.steps),
        pattern_(pattern),
        player_(player),
        first_(recording.can_rewind ? 0 : Pattern{0, pattern.period}.first_like(-recording.first)) {
    for (std::int64_t index = 0; index < pattern.length(); ++index) replayed_.push_back(steps_.at(index));
  }

  /// If it is known, the index of the first step whose changes alter the memory.
  [[nodiscard]] std::optional<std::int64_t> harmful_step() const { return harmful_step_; }

  [[nodiscard]] Result result() {
    if (!replay_agrees(std::min(first_ + Pattern::enough_steps, steps_.size()))) return Result::fails;
    if (!replay_agrees(steps_.size())) return Result::fails_late;

    std::int64_t end = std::min(first_ + pattern_.lead + 2 * pattern_.period, steps_.size());
    const std::vector<Fields> expected = run(end, &replayed_);
    const Changes changes = find_changes();
    for (const char value : std::string_view("\x00\x01\x41\x7f\xc1\xff", 6)) {
      const std::vector<Step> filled = with_changes_filled(changes, value);
      if (!agree(expected, run(end, &filled))) return Result::fails;
    }
    return Result::passes;
  }

 private:
  static constexpr const char* activity = "testing the bytes of structs that change";
  using Changes = std::vector<std::vector<std::vector<bool>>>;  ///< by step of the pattern, launch and byte

  /// Plays a step of `cycle` by the pattern, or else of the recording. False if it has met the stop
  /// condition.
  bool play(std::int64_t step, const std::vector<Step>* cycle) const {
    const std::int64_t own = cycle != nullptr ? pattern_.first_like(step) : step;
    return cycle != nullptr ? player_.play((*cycle)[own], own) : player_.play(steps_.at(own), own);
  }

  [[nodiscard]] bool replay_agrees(std::int64_t end) {
    if (const std::optional<bool> agrees = replay_agrees_in_windows(end)) return *agrees;
    const std::vector<Fields> expected = run(end, nullptr);
    return agree(expected, run(end, &replayed_));
  }

  /// In a few steps a difference neither fades nor, under a tolerance, grows out of rounding. Nothing if a
  /// window cannot be played twice.
  [[nodiscard]] std::optional<bool> replay_agrees_in_windows(std::int64_t end) {
    constexpr std::int64_t window_steps = 16;
    player_.restart();
    const LongTask task(activity, end);
    for (std::int64_t from = first_; from < end; from += window_steps) {
      const std::function<void()> go_back = player_.mark();
      if (!go_back) return std::nullopt;
      std::int64_t to = std::min(from + window_steps, end);
      const auto play_window = [&](const std::vector<Step>* cycle) {
        go_back();
        for (std::int64_t step = from; step < to; ++step) {
          if (!play(step, cycle) && cycle == nullptr) end = to = step + 1;
        }
        return Memory{player_.state(), player_.other_memory()};
      };
      const std::optional<bool> agrees = window_agrees(play_window);
      if (agrees == false) {
        const std::int64_t last = to;
        for (to = from + 1; to < last && window_agrees(play_window).value_or(true);) ++to;
        harmful_step_ = to - 1;
      }
      if (!agrees.value_or(false)) return agrees;
      task.reached(to);
    }
    return true;
  }

  /// Scratch may differ from run to run. So a difference counts only if it comes every time, and the recorded
  /// steps agree with themselves there.
  template <class Play>
  [[nodiscard]] std::optional<bool> window_agrees(Play play_window) const {
    constexpr int repeats = 3;
    const Memory expected = play_window(nullptr);
    std::vector<bool> suspects = expected.differences(play_window(&replayed_));
    const auto has_suspect = [&] { return std::ranges::count(suspects, true) > 0; };
    for (int repeat = 0; repeat < repeats && has_suspect(); ++repeat) {
      const std::vector<bool> varies = expected.differences(play_window(nullptr));
      if (varies[0]) return std::nullopt;
      const std::vector<bool> differs = expected.differences(play_window(&replayed_));
      for (std::size_t i = 0; i < suspects.size(); ++i) suspects[i] = suspects[i] && differs[i] && !varies[i];
    }
    return !has_suspect();
  }

  /// From the start: the state after 1, 4, 16 ... steps, and after the last, which `end` then follows.
  std::vector<Fields> run(std::int64_t& end, const std::vector<Step>* cycle) const {
    player_.restart();
    const LongTask task(activity, end);
    std::vector<Fields> states;
    for (std::int64_t step = first_, next = 1; step < end;) {
      if (!play(step, cycle)) end = step + 1;
      task.reached(++step);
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
  std::int64_t first_;  ///< the index of a step that is in phase with the state that a restart gives
  std::vector<Step> replayed_;
  std::optional<std::int64_t> harmful_step_;
};

}  // namespace

Step with_blank_structs(Step step) {
  return with_filled_structs(std::move(step), 0, [](auto...) { return true; });
}

Repetition find_repetition(const Recording& recording, Player& player) {
  const Patterns exact = find_patterns(recording, recording.steps);
  Repetition found{.pattern = exact.shortest(), .variation = exact.variation};
  // A longer one is not yet final: padding may well take two values in turn, or differ in the first step.
  if (recording.declares_variation || (found.pattern && found.pattern->length() == 1)) return found;

  Steps used, blanked;
  for (std::int64_t index = 0; index < recording.steps.size(); ++index) {
    const Step step = without_unused_bytes(recording.steps.at(index));
    used.add(step);
    blanked.add(with_blank_structs(step));
  }
  // What the code never loads needs no trial.
  const Patterns by_code = find_patterns(recording, used);
  found.variation = by_code.variation.empty() ? found.variation : by_code.variation;
  if (by_code.shortest() && (!found.pattern || by_code.shortest()->length() < found.pattern->length()))
    found = {by_code.shortest(), true, found.variation};
  const Patterns loose = find_patterns(recording, blanked);
  if (loose.all.empty()) found.variation = loose.variation;
  for (const Pattern& one : loose.all) {
    if (found.pattern && one.length() >= found.pattern->length()) break;
    PaddingTest test(recording, one, player);
    const PaddingTest::Result result = test.result();
    if (result == PaddingTest::Result::passes) return {one, true, found.variation};
    if (result != PaddingTest::Result::fails_late) continue;
    if (const auto index = test.harmful_step();
        index && !recording.steps.are_same(*index, one.first_like(*index)))
      found.variation = describe_change(recording, recording.steps, *index, one.first_like(*index));
    break;
  }
  return found;
}

}  // namespace lockstep::capture
