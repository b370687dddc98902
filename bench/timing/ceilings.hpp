// What the machine can do at best, and how close a strategy comes.
#pragma once

#include <lockstep/core/workload.hpp>

namespace lockstep {

struct Ceilings {
  double bytes_per_second = 0;  ///< of a large copy: read plus written
  double fmas_per_second = 0;   ///< FP64
  double launch_seconds = 0;    ///< of an empty kernel in a stream of them
};

/// Measures them where `kind` runs, with all the threads that it has. It should launch plainly.
Ceilings measure_ceilings(const StrategyKind& kind);

/// The seconds of a fixed piece of work that runs through none of Lockstep's layers: launches of an empty
/// kernel, or arithmetic on one core. When it changes between two runs, the machine has changed.
double host_baseline_seconds(Place place);

/// The ceiling that gives the longest time for a step, and that time.
struct Floor {
  std::string bound_by;
  double seconds = 0;
};
Floor floor_of(const Ceilings& ceilings, const StepCost& cost, double launches_per_step);

}  // namespace lockstep
