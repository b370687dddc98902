// Runs a stage again and again from the same memory, to time its code and to check it.
#pragma once

#include <lockstep/core/strategy.hpp>
#include <lockstep/fusion/stage_code.hpp>

namespace lockstep::fusion {

/// Each function leaves the memory as the constructor found it.
class Rehearsal {
 public:
  Rehearsal(const Stage& stage, StageCode& code, Strategy& plain);

  double seconds_per_pass(std::size_t tiling, std::int64_t passes);

  /// Throws `CheckError` if the fused code gives other bits than the operations that it replaces.
  void require_same_bits(std::size_t tiling, std::int64_t most_of_a_launch, std::int64_t passes);

 private:
  void compare(const Plan& fused, std::int64_t passes, bool roughened);
  void roughen_state();
  /// Waits, and makes what the stage has stored ready to be compared.
  std::vector<Range> results();

  const Stage& stage_;
  StageCode& code_;
  Strategy& plain_;
  Plan restore_;
  std::vector<std::pair<const Part*, int>> stored_;  ///< parts, and channels of them
};

}  // namespace lockstep::fusion
