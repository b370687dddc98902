#pragma once

#include <lockstep/fusion/captured/cycle.hpp>

namespace lockstep::captured {

/// Whether each block takes several runs of its own length, as Thrust's do, so that a thread has distant
/// elements.
bool takes_several_runs(const Cycle::Node& node);

/// Some stores of a kernel, with the loads that they need. A thread may run it without the others.
struct Strand {
  std::set<int> loads{}, stores{};  ///< instructions
  std::set<int> other_stores{};
};

/// There is only one unless the launch takes several runs.
std::vector<Strand> strands_of(const Cycle& cycle, std::size_t operation);

}  // namespace lockstep::captured
