#pragma once

#include <lockstep/core/plan.hpp>

namespace lockstep {

/// One entry in the order of submission.
struct StreamSlot {
  static constexpr int none = -1;

  int op = none;  ///< `none` in the first slot, which forks, and in the last, which joins
  int stream = 0;
  std::vector<int> waits{};  ///< earlier slots on other streams
  bool records = false;      ///< some slot waits for this one
};

/// Keeps a chain on one stream and assigns the rest round-robin. Everything starts after what stream 0 held
/// before, and stream 0 ends after everything. A chain needs no event at all.
std::vector<StreamSlot> schedule_streams(const Edges& edges, int streams);

}  // namespace lockstep
