#pragma once

#include <lockstep/fusion/captured/trial.hpp>

namespace lockstep::captured {

struct Finding {
  Program program;
  /// Why a candidate was dropped, if one gave other bits or if none could be made.
  std::optional<std::string> difference{}, failure{};
};

/// The fastest way to run a stretch that gives the bits of its operations. The GPU must have come to the
/// start of the stretch, and is left there. The choice is cached.
Finding search(const Cycle& cycle, const Members& stretch, Passes passes, const Workbench& bench);

}  // namespace lockstep::captured
