#pragma once

#include <lockstep/bench/gate/gate.hpp>
#include <lockstep/bench/gate/recorded_runs.hpp>

namespace lockstep {

/// The gate on two recordings, which `request.programs` names, and `pair` has read. `request.replayer` runs
/// both without their waits, to compare the work of the GPU.
GateOutcome run_gate_on_recordings(GateRequest request, RecordedPair pair);

}  // namespace lockstep
