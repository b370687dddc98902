#pragma once

namespace lockstep {

/// The least that one step must do, which gives lower bounds on its time.
struct StepCost {
  double bytes_moved = 0;  ///< read from memory plus written to it
  double fp64_instructions = 0;
};

}  // namespace lockstep
