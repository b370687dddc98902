// Finds whether a few of the recorded steps can stand for all.
#pragma once

#include <lockstep/capture/recording.hpp>

namespace lockstep::capture {

struct Patterns {
  std::vector<Pattern> all;  ///< the shortest first
  std::string variation;     ///< as in `Repetition`

  [[nodiscard]] std::optional<Pattern> shortest() const {
    return all.empty() ? std::nullopt : std::optional(all.front());
  }
};

/// Those that every byte of `steps` follows, and that have been seen twice or up to the end of the case.
/// `steps` are those of `recording`, or are made from them.
Patterns find_patterns(const Recording& recording, const Steps& steps);

/// "step 3 differs from step 1: in 'flux', argument 2 is 4, and was 3", for two indices of `steps` that
/// differ.
std::string describe_change(const Recording& recording, const Steps& steps, std::int64_t index,
                            std::int64_t earlier);

/// With 0 in every byte of the arguments that may be padding.
Step with_blank_structs(Step step);

/// Runs recorded steps. Parameters have no types, so only running a kernel can tell padding from a member.
class Player {
 public:
  virtual ~Player() = default;

  /// Goes back to the state before the first recorded step. For a program that cannot rewind, it goes to step
  /// 0.
  virtual void restart() = 0;
  /// Runs `step` in place of the recorded one with this index. False if it has met the stop condition.
  virtual bool play(const Step& step, std::int64_t index) = 0;
  virtual Fields state() = 0;
  /// The other memory that the steps' arguments point into.
  virtual Fields other_memory() { return {}; }
  /// Returns a function that brings all that memory back to where it stands now, or null if more than the
  /// memory moves on with each step.
  virtual std::function<void()> mark() = 0;
  [[nodiscard]] virtual bool is_address(std::uintptr_t word) const = 0;

  /// Whether the eight bytes round byte `at` of a launch's arguments point into device memory.
  [[nodiscard]] bool is_in_an_address(const Launch& launch, std::size_t at) const {
    std::uintptr_t word = 0;
    launch.arguments.copy(reinterpret_cast<char*>(&word), sizeof word, at / sizeof word * sizeof word);
    return is_address(word);
  }
};

/// The shortest pattern, where bytes of structs may change if that changes nothing in any recorded step.
Repetition find_repetition(const Recording& recording, Player& player);

/// For steps without a pattern: "step 2 differs from step 1: in launch 3, 'scale', argument 2 is 0.2, and was
/// 0.1". Most of the bytes that change are padding, so it bisects the changes until it finds one that
/// matters. Nothing if the first step does not give the same state twice, since no change can then be blamed.
std::optional<std::string> find_frozen_value(const Recording& recording, Player& player);

}  // namespace lockstep::capture
