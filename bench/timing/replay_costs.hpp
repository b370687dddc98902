#pragma once

#include <lockstep/verify/verify.hpp>

namespace lockstep {

/// What the host's calls cost the step of a recording, in seconds for each step. It is empty without such
/// calls.
struct ReplayCosts {
  std::vector<double> sites;  ///< how long the GPU has no kernel to run because of each
  std::optional<double>
      without_waits;         ///< as one graph; nothing if that has not given the state of plain replay
  std::string difference{};  ///< from that state
};

ReplayCosts measure_replay_costs(const Registry& registry, const Workload& workload);

}  // namespace lockstep
